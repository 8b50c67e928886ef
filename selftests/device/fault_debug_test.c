// SPDX-License-Identifier: GPL-2.0-only
/* Groups: faults */
/*
 * Fails the first allocation or user copy of a call, then the second, and so on
 * until the call gets through. This needs a kernel with fault injection.
 */
#include <glob.h>

#include "device.h"
#include "send.h"
#include "shared.h"

#define DEBUG "/sys/kernel/debug/"

static int fail_nth_fd, nth;

/*
 * Spares kmemleak's caches. It reports a failure with its lock held, which
 * lockdep takes for a possible deadlock with the console.
 */
static void choose_caches(CHECKS)
{
	glob_t caches;
	size_t i;

	ASSERT_EQ(0, glob("/sys/kernel/slab/*/failslab", 0, NULL, &caches));
	for (i = 0; i < caches.gl_pathc; i++)
		if (!strstr(caches.gl_pathv[i], "kmemleak"))
			ASSERT_EQ(0, write_text(caches.gl_pathv[i], "1"));
	globfree(&caches);
	ASSERT_EQ(0, write_text(DEBUG "failslab/cache-filter", "Y"));
}

FIXTURE(faults)
{
	int fd;
};

FIXTURE_SETUP(faults)
{
	choose_caches(_metadata);
	ASSERT_EQ(0, write_text(DEBUG "failslab/ignore-gfp-wait", "N"));
	ASSERT_EQ(0, write_text(DEBUG "fail_page_alloc/ignore-gfp-wait", "N"));
	ASSERT_EQ(0, write_text(DEBUG "fail_page_alloc/min-order", "0"));
	ASSERT_EQ(0, write_text(DEBUG "failslab/verbose", "0"));
	ASSERT_EQ(0, write_text(DEBUG "fail_page_alloc/verbose", "0"));
	ASSERT_EQ(0, write_text(DEBUG "fail_usercopy/verbose", "0"));
	fail_nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	ASSERT_GE(fail_nth_fd, 0);
	/* A page fault must not be what fails. */
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	self->fd = open_wheel(0);
	ASSERT_GE(self->fd, 0);
	nth = 0;
}

FIXTURE_TEARDOWN(faults)
{
}

static void inject(void)
{
	char text[16];

	if (pwrite(fail_nth_fd, text, sprintf(text, "%d", ++nth), 0) < 0)
		abort();
}

/* Ends the injection, and returns whether the call got as far as the fault. */
static bool injected(void)
{
	char text[16] = "";
	ssize_t length = pread(fail_nth_fd, text, sizeof(text) - 1, 0);

	while (pwrite(fail_nth_fd, "0", 1, 0) < 0)
		;
	return length > 0 && !atoi(text);
}

/* Returns the first error of the calls that make a datagram be sent. */
static int send_once(int fd, int wheel, int udp,
		     const struct ktwheel_send_content *content)
{
	return SEND_SETUP(fd, wheel, CLOCK_MONOTONIC, MS)	  ?:
		       SEND_ADD_SOCKET(fd, udp, .lease_ns = HOUR) ?:
		       SEND_ADD(fd, 0)				  ?:
		       SEND_CALL(fd, SET, content)		  ?:
		       SEND_ARM(fd, 0, 0, KTWHEEL_NEVER);
}

TEST_F(faults, failed_calls_for_sending_leave_nothing_behind)
{
	int witness = open(KTWHEEL_SEND_DEVICE, O_RDWR), failures = 0;
	uint64_t before = send_counter(witness, "user_bytes:");
	int wheel = open_shared_wheel();
	struct ktwheel_send_content content;
	int udp = open_receiver(&content);
	bool hit;

	do {
		int fd, err;

		inject();
		fd = result(open(KTWHEEL_SEND_DEVICE, O_RDWR));
		err = fd < 0 ? fd : send_once(fd, wheel, udp, &content);
		hit = injected();
		ASSERT_TRUE(err >= 0 || err == -ENOMEM || err == -EFAULT);
		failures += err < 0;
		close(fd);
		ASSERT_EQ(before, send_counter(witness, "user_bytes:"));
	} while (hit);
	EXPECT_GE(failures, 10);
}

TEST_F(faults, open_leaves_nothing_behind)
{
	struct ktwheel_info before = info_of(self->fd);
	bool hit, failed = false;

	/* A new user, so that the record of its quota is allocated too. */
	ASSERT_EQ(0, setresuid(NOBODY, 0, 0));
	do {
		int fd;

		inject();
		fd = open_wheel(0);
		hit = injected();
		ASSERT_TRUE(fd >= 0 || fd == -ENOMEM || fd == -EFAULT);
		failed |= fd == -ENOMEM;
		if (fd < 0)
			continue;
		ASSERT_EQ(1, info_of(fd).user_wheels);
		ASSERT_EQ(before.user_bytes, info_of(fd).user_bytes);
		close(fd);
	} while (hit);
	EXPECT_TRUE(failed);
}

static void check_reserve(CHECKS, bool shared)
{
	uint64_t bytes;
	bool hit;

	do {
		int fd = open_wheel(0), err;

		ASSERT_EQ(0, shared ? CALL(fd, SHARE, 0) : 0);
		bytes = stats_of(fd).bytes;
		inject();
		err = RESERVE(fd, .first_id = 32700, .count = 200);
		hit = injected();
		ASSERT_TRUE(!err ||
			    (hit && (err == -ENOMEM || err == -EFAULT)));
		ASSERT_EQ(!!err, stats_of(fd).bytes == bytes);
		close(fd);
	} while (hit);
	EXPECT_GT(nth, 6);
}

TEST_F(faults, reserve_is_all_or_nothing)
{
	check_reserve(_metadata, false);
}

TEST_F(faults, reserve_of_a_shared_wheel_is_all_or_nothing)
{
	check_reserve(_metadata, true);
}

TEST_F(faults, reserved_timer_is_armed_with_no_allocation)
{
	ASSERT_EQ(0, RESERVE(self->fd, .count = 1));
	/* The first is the copy of the argument. */
	nth = 1;
	inject();
	ASSERT_EQ(0, arm_in(self->fd, 0, MS));
	EXPECT_FALSE(injected());
}

TEST_F(faults, batch_says_how_far_it_got)
{
	struct ktwheel_op ops[40] = { 0 };
	char results[40];
	bool hit;
	int i;

	do {
		struct ktwheel_batch batch = { (uintptr_t)ops,
					       (uintptr_t)results, 40 };
		int fd = open_wheel(0), err;

		for (i = 0; i < 40; i++)
			ops[i].id = i * 16;
		inject();
		err = CALL(fd, BATCH, &batch);
		hit = injected();
		ASSERT_TRUE(!err || err == -ENOMEM || err == -EFAULT);
		ASSERT_TRUE(err || batch.done == 40);
		ASSERT_EQ(batch.done, stats_of(fd).live);
		close(fd);
	} while (hit);
	EXPECT_GT(nth, 15);
}

TEST_F(faults, read_loses_no_record)
{
	static struct ktwheel_record records[100];
	bool hit;
	int i;

	do {
		long got;

		ASSERT_EQ(0, arm_many(self->fd, 0, 100,
				      (struct ktwheel_op){ 0 }, 0));
		inject();
		got = nth % 2 ? result(read(self->fd, records, 100 * RECORD)) :
				wait_for(self->fd, records, 100, 0) * RECORD;
		hit = injected();
		got = got < 0 ? 0 : got / RECORD;
		for (i = 0; i < 100; i++)
			ASSERT_EQ(i, i < got ? records[i].id :
					       read_one(self->fd).id);
	} while (hit);
	EXPECT_GT(nth, 4);
}

TEST_F(faults, sharing_is_all_or_nothing)
{
	uint64_t bytes = stats_of(self->fd).bytes;
	bool hit;

	do {
		int fd = open_wheel(0), err;

		inject();
		err = CALL(fd, SHARE, 0);
		hit = injected();
		ASSERT_TRUE(!err || (hit && err == -ENOMEM));
		ASSERT_EQ(!!err, stats_of(fd).bytes == bytes);
		ASSERT_EQ(err ? 0 : -EOPNOTSUPP, arm_at(fd, 0, 0));
		close(fd);
	} while (hit);
	EXPECT_GT(nth, 3);
}

TEST_F(faults, failed_collect_of_a_shared_wheel_loses_nothing)
{
	struct shared wheel;
	uint32_t id;
	bool hit;

	ASSERT_EQ(0, share(&wheel, self->fd, 256));
	do {
		for (id = 0; id < 10; id++)
			shared_set(&wheel, id, 0, 0);
		inject();
		shared_collect(&wheel, 0);
		hit = injected();
		ASSERT_EQ(0, shared_collect(&wheel, 0));
		ASSERT_EQ(10, shared_unread(&wheel));
		for (id = 0; id < 10; id++)
			ASSERT_EQ(id, shared_take(&wheel).id);
	} while (hit);
	EXPECT_GT(nth, 1);
}

TEST_F(faults, failed_copy_of_an_argument_changes_nothing)
{
	static const unsigned long commands[] = {
		KTWHEEL_IOC_INFO,  KTWHEEL_IOC_CONFIGURE, KTWHEEL_IOC_ARM,
		KTWHEEL_IOC_QUERY, KTWHEEL_IOC_DRAIN,	  KTWHEEL_IOC_STATS,
	};
	unsigned int i;

	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	for (i = 0; i < ARRAY_SIZE(commands); i++) {
		uint64_t zeros[64] = { 0 };

		nth = 0;
		inject();
		EXPECT_EQ(-EFAULT, result(ioctl(self->fd, commands[i], zeros)));
		EXPECT_TRUE(injected());
	}
	nth = 1;
	inject();
	EXPECT_EQ(-EFAULT, state_of(self->fd, 0));
	EXPECT_TRUE(injected());
	EXPECT_EQ(KTWHEEL_TIMER_ARMED, state_of(self->fd, 0));
}

TEST_HARNESS_MAIN
