// SPDX-License-Identifier: GPL-2.0-only
/* A thread that the process lends to a wheel. */
#include "device.h"
#include "shared.h"

/* Fires a timer through poll(). Returns whether the hrtimer had a part in it. */
static bool hrtimer_drives(int fd)
{
	uint64_t interrupts = stats_of(fd).interrupts;

	if (arm_in(fd, 0, 20 * MS))
		abort();
	while (!stats_of(fd).ready)
		sleep_ns(MS);
	if (!readable(fd, 0) || read_one(fd).id)
		abort();
	return stats_of(fd).interrupts != interrupts;
}

static void await_driver(int fd)
{
	while (hrtimer_drives(fd))
		;
}

TEST_F(wheel, driver_does_the_hrtimers_work_until_it_is_dismissed)
{
	pthread_t driver;
	void *value;

	EXPECT_TRUE(info_of(self->fd).features & KTWHEEL_FEATURE_DRIVER);
	ASSERT_EQ(0,
		  pthread_create(&driver, NULL, drive, (void *)(long)self->fd));
	await_driver(self->fd);
	EXPECT_EQ(-EBUSY, CALL(self->fd, DRIVE, 0));

	/* It wakes pollers and readers, and takes no record itself. */
	ASSERT_EQ(0, arm_in(self->fd, 1, 5 * MS));
	ASSERT_TRUE(readable(self->fd, -1));
	EXPECT_EQ(1, read_one(self->fd).id);
	ASSERT_EQ(0, arm_in(self->fd, 2, 5 * MS));
	EXPECT_EQ(2, read_one(self->fd).id);

	ASSERT_EQ(0, arm_in(self->fd, 3, 20 * MS));
	ASSERT_EQ(0, CALL(self->fd, DISMISS, 0));
	pthread_join(driver, &value);
	EXPECT_EQ(NULL, value);
	ASSERT_TRUE(readable(self->fd, -1));
	EXPECT_EQ(3, read_one(self->fd).id);
	EXPECT_TRUE(hrtimer_drives(self->fd));
}

TEST_F(wheel, dismissal_waits_for_a_driver_and_a_handler_ends_one)
{
	ASSERT_EQ(0, CALL(self->fd, DISMISS, 0));
	EXPECT_EQ(0, CALL(self->fd, DRIVE, 0));
	start_signals(0);
	EXPECT_EQ(-EINTR, CALL(self->fd, DRIVE, 0));
	stop_signals();
}

TEST_F(wheel, hrtimer_takes_over_from_a_stopped_or_killed_driver)
{
	pid_t child = fork();

	if (!child)
		_exit(CALL(self->fd, DRIVE, 0));
	await_driver(self->fd);

	ASSERT_EQ(0, arm_in(self->fd, 1, 30 * MS));
	kill(child, SIGSTOP);
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	ASSERT_TRUE(readable(self->fd, -1));
	EXPECT_EQ(1, read_one(self->fd).id);
	EXPECT_TRUE(hrtimer_drives(self->fd));

	kill(child, SIGCONT);
	await_driver(self->fd);
	ASSERT_EQ(0, arm_in(self->fd, 2, 30 * MS));
	kill(child, SIGKILL);
	EXPECT_EQ(-SIGKILL, reap(child));
	EXPECT_EQ(2, read_one(self->fd).id);
	EXPECT_TRUE(hrtimer_drives(self->fd));
}

TEST_F(wheel, reserved_arguments_must_be_zero)
{
	EXPECT_EQ(-EINVAL, CALL(self->fd, DRIVE, 1));
	EXPECT_EQ(-EINVAL, CALL(self->fd, DISMISS, 1));
	EXPECT_EQ(-EINVAL, CALL(self->fd, SHARE, 1));
	EXPECT_EQ(-EINVAL, CALL(self->fd, NOTIFY, 1));
}

TEST_F(wheel, collect_does_not_sleep_on_an_entry_while_the_driver_takes_arms)
{
	uint64_t start = now_ns();
	struct shared wheel;
	pthread_t driver;
	int id;

	ASSERT_EQ(0, share(&wheel, self->fd, 2048));
	ASSERT_EQ(0,
		  pthread_create(&driver, NULL, drive, (void *)(long)self->fd));
	sleep_ns(50 * MS);
	ASSERT_EQ(0, CALL(self->fd, NOTIFY, 0));
	for (id = 0; id < ENTRIES; id++)
		shared_set(&wheel, id, start + HOUR, TICK_GRAIN);
	EXPECT_EQ(0, shared_collect(&wheel, KTWHEEL_NEVER));
	EXPECT_EQ(1, shared_unread(&wheel));
}

TEST_F(wheel, driver_goes_on_with_a_crowd_once_the_expiry_queue_has_room)
{
	uint64_t deadline = now_ns() + 50 * MS;
	struct shared wheel;
	pthread_t driver;
	int id, taken = 0;

	ASSERT_EQ(0, share(&wheel, self->fd, 2048));
	ASSERT_EQ(0,
		  pthread_create(&driver, NULL, drive, (void *)(long)self->fd));
	for (id = 0; id < 2048; id++)
		shared_set(&wheel, id, deadline, TICK_GRAIN);
	ASSERT_EQ(0, shared_drain(&wheel));
	while (taken < 2048) {
		ASSERT_TRUE(readable(self->fd, 60000));
		for (; shared_unread(&wheel); taken++)
			shared_take(&wheel);
		/* This makes one pass, and leaves the rest to the driver. */
		if (wheel.queues->backlog)
			ASSERT_EQ(0, shared_drain(&wheel));
	}
}

TEST_HARNESS_MAIN
