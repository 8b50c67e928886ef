// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module */
/* The stack and the priority of the library's threads. This needs root. */
#include <dirent.h>
#include <sys/resource.h>

#include "modes.h"

/* The C library takes this out of every thread's stack. */
static __thread volatile char large_local[512 << 10];

static sem_t done;

static void use_stack(struct probe *probe)
{
	size_t size = (size_t)probe->data, i;
	volatile char bytes[size];

	for (i = size; i; i -= 1024)
		bytes[i - 1] = large_local[0];
	large_local[0] = bytes[size - 1];
	sem_post(&done);
}

TEST_F(lib, callback_has_the_stack_that_is_promised)
{
	static const uint32_t asked[] = { 0, 16 << 10, 20 << 20 };
	struct ktw *wheel;
	unsigned int i;

	sem_init(&done, 0, 0);
	for (i = 0; i < ARRAY_SIZE(asked); i++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD,
				  .stack_bytes = asked[i]));
		ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
		self->b.action = use_stack;
		self->b.data = (void *)(size_t)(asked[i] ?: 1 << 20);
		ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
		sem_wait(&done);
		ktw_close(wheel);
	}
	EXPECT_EQ(-EINVAL,
		  OPEN(&wheel, variant->backend, KTW_THREAD, .stack_bytes = 1));
	EXPECT_EQ(-EINVAL,
		  OPEN(&wheel, variant->backend, .stack_bytes = 1 << 20));
}

static void expect_all_threads(CHECKS, int policy, int priority, int nice)
{
	DIR *tasks = opendir("/proc/self/task");
	struct sched_param param;
	struct dirent *entry;

	while ((entry = readdir(tasks))) {
		pid_t tid = atoi(entry->d_name);

		/* A thread that has been replaced may be ending. */
		if (!tid || sched_getparam(tid, &param))
			continue;
		EXPECT_EQ(policy, sched_getscheduler(tid));
		EXPECT_EQ(priority, param.sched_priority);
		EXPECT_EQ(nice, getpriority(PRIO_PROCESS, tid));
	}
	closedir(tasks);
}

static int set_policy(int policy, int priority)
{
	return result(sched_setscheduler(0, policy | SCHED_RESET_ON_FORK,
					 &(struct sched_param){ priority }));
}

TEST_F(lib, threads_get_a_priority_that_resets_on_fork)
{
	ASSERT_EQ(0, set_policy(SCHED_RR, 20));
	for_each_mode(mode) {
		struct ktw *wheel = open_in_mode(variant->backend, mode);

		expect_all_threads(_metadata, SCHED_RR | SCHED_RESET_ON_FORK,
				   20, 0);
		ktw_close(wheel);
		while (count_threads() > 1)
			sleep_ns(MS);
	}
}

static int seen_policy, seen_nice;

static void look_and_end(struct probe *probe)
{
	seen_policy = sched_getscheduler(0);
	seen_nice = getpriority(PRIO_PROCESS, 0);
	sem_post(&done);
	pthread_exit(NULL);
}

TEST_F(lib, thread_and_its_successor_get_the_policy_and_nice_value)
{
	static const int policies[] = { SCHED_OTHER, SCHED_FIFO };
	struct ktw *wheel;
	int i, run;

	sem_init(&done, 0, 0);
	ASSERT_EQ(0, setpriority(PRIO_PROCESS, 0, -11));
	for (i = 0; i < 2; i++) {
		ASSERT_EQ(0, set_policy(policies[i], i));
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, KTW_THREAD));
		ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
		self->b.action = look_and_end;
		for (run = 0; run < 2; run++) {
			ASSERT_EQ(0, ktw_arm_at(&self->b.timer, 0));
			sem_wait(&done);
			EXPECT_EQ(policies[i] | SCHED_RESET_ON_FORK,
				  seen_policy);
			if (policies[i] == SCHED_OTHER)
				EXPECT_EQ(-11, seen_nice);
		}
		ktw_close(wheel);
	}
}

TEST(wheel_opens_if_the_process_may_not_set_the_priority_it_was_given)
{
	struct ktw *wheel;

	ASSERT_EQ(0, set_policy(SCHED_RR, 20));
	ASSERT_EQ(0, setrlimit(RLIMIT_RTPRIO, &(struct rlimit){ 0 }));
	ASSERT_EQ(0, seteuid(NOBODY));
	ASSERT_EQ(0, OPEN(&wheel, .flags = KTW_THREAD));
	EXPECT_TRUE(new_timer_fires(wheel));
	ktw_close(wheel);
}

TEST_HARNESS_MAIN
