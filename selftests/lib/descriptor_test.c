// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* A program that closes or reads the library's descriptors. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>

#include "modes.h"

/* The library needs no more descriptors than this for a wheel. */
#define REUSED 3

static int lowest_free_fd(void)
{
	int fd = dup(0);

	close(fd);
	return fd;
}

TEST_F(lib, idle_wheel_closes_after_closefrom)
{
	int first = lowest_free_fd(), asleep;

	for_each_mode(mode) {
		for (asleep = 0; asleep < 2; asleep++) {
			struct ktw *wheel =
				open_in_mode(variant->backend, mode);

			sleep_ns(asleep * 20 * MS);
			closefrom(first);
			ktw_close(wheel);
			EXPECT_EQ(first, lowest_free_fd());
		}
	}
}

TEST_F(lib, threads_lose_no_timer_to_closefrom)
{
	int first = lowest_free_fd();
	struct ktw_timer timer;
	sem_t fired;

	sem_init(&fired, 0, 0);
	for_each_mode(mode) {
		struct ktw *wheel;

		if (!(mode->flags & KTW_THREAD))
			continue;
		wheel = open_in_mode(variant->backend, mode);
		/* This is far enough away for the module to hold it. */
		ASSERT_EQ(0,
			  ktw_timer_init(&timer, wheel, 0, post_data, &fired));
		ASSERT_EQ(0, ktw_arm_in(&timer, 100 * MS));
		sleep_ns(20 * MS);
		closefrom(first);
		EXPECT_TRUE(run_until_posted(wheel, &fired, 100 * MS));
		EXPECT_TRUE(new_timer_fires(wheel));
		EXPECT_EQ(0, ktw_trim(wheel));
		ktw_close(wheel);
	}
}

static int open_kind(int kind)
{
	switch (kind) {
	case 0:
		return memfd_create("the program's", 0);
	case 1:
		return epoll_create1(0);
	case 2:
		return eventfd(0, EFD_NONBLOCK);
	default:
		return timerfd_create(CLOCK_MONOTONIC, 0);
	}
}

TEST_F(lib, closing_leaves_alone_the_files_that_have_its_numbers)
{
	/* Under a seccomp filter, as in a container, only the first kind can be told apart. */
	int kinds = prctl(PR_GET_SECCOMP) ? 1 : 4;
	int first = lowest_free_fd(), kind, fd;

	for_each_mode(mode) {
		for (kind = 0; kind < kinds; kind++) {
			struct ktw *wheel =
				open_in_mode(variant->backend, mode);

			sleep_ns(5 * MS);
			closefrom(first);
			for (fd = first; fd < first + REUSED; fd++)
				ASSERT_EQ(fd, open_kind(kind));
			ktw_close(wheel);
			for (fd = first; fd < first + REUSED; fd++) {
				EXPECT_EQ(0, kind ? readable(fd, 0) :
						    lseek(fd, 0, SEEK_END));
				EXPECT_EQ(0, close(fd));
			}
		}
	}
}

TEST_F(lib, due_timer_writes_to_no_file_of_the_programs)
{
	int first = lowest_free_fd(), fd;
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_DRIVER_THREAD));
	ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
	ASSERT_GE(ktw_fd(wheel), 0);
	closefrom(first);
	for (fd = first; fd < first + REUSED; fd++)
		ASSERT_EQ(fd, open_kind(0));
	ktw_arm_in(&self->b.timer, MS);
	elapse(wheel, 50 * MS);
	ktw_close(wheel);
	for (fd = first; fd < first + REUSED; fd++)
		EXPECT_EQ(0, lseek(fd, 0, SEEK_END));
}

TEST_F(lib, old_wheel_leaves_alone_a_new_one_that_has_its_numbers)
{
	int first = lowest_free_fd();

	for_each_mode(mode) {
		struct ktw *old = open_in_mode(variant->backend, mode), *wheel;
		int fd;

		sleep_ns(5 * MS);
		closefrom(first);
		wheel = open_in_mode(variant->backend, mode);
		fd = lowest_free_fd();
		if (!(mode->flags & KTW_THREAD))
			EXPECT_EQ(-EBADF, ktw_fd(old));
		ktw_close(old);
		EXPECT_EQ(fd, lowest_free_fd());
		EXPECT_TRUE(new_timer_fires(wheel));
		EXPECT_EQ(variant->backend, wheel_info(wheel).backend);
		ktw_close(wheel);
	}
}

TEST_F(lib, reading_the_descriptor_before_a_dispatch_does_no_harm)
{
	struct ktw *wheel;
	uint64_t count[8];
	int flags, run;

	for (flags = 0; flags <= KTW_DRIVER_THREAD;
	     flags += KTW_DRIVER_THREAD) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, flags));
		ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
		ASSERT_GE(ktw_fd(wheel), 0);
		for (run = 1; run <= 3; run++) {
			ASSERT_EQ(0, ktw_arm_in(&self->b.timer, MS));
			ktw_set_time(wheel, ktw_now(wheel) + MS);
			while (self->b.runs < run) {
				ASSERT_TRUE(readable(ktw_fd(wheel), 60000));
				result(read(ktw_fd(wheel), count,
					    sizeof(count)));
				ASSERT_GE(ktw_dispatch(wheel, 0), 0);
			}
		}
		ktw_close(wheel);
	}
}

TEST_HARNESS_MAIN
