// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module races */
/* Closing a descriptor while other threads wait in COLLECT or DRIVE. */
#include <sys/resource.h>
#include <sys/syscall.h>

#include "harness.h"
#include "shared.h"

/* Only there to end a hang. */
#define PATIENCE_SECONDS 10

/* How often a child closes a descriptor, to see whether that wakes a sleeper. */
#define CLOSES 20

enum call {
	COLLECT,
	SPIN,
	DRIVE
};

struct sleeper {
	enum call call;
	int fd;
	pthread_t thread;
	pid_t tid;
	long sleeps;
};

static void *make_call(void *arg)
{
	struct ktwheel_collect collect = { .until_ns = KTWHEEL_NEVER };
	struct sleeper *sleeper = arg;
	struct rusage before, after;
	long ret;

	collect.flags = sleeper->call == SPIN ? KTWHEEL_WAIT_SPIN : 0;
	getrusage(RUSAGE_THREAD, &before);
	__atomic_store_n(&sleeper->tid, syscall(SYS_gettid), __ATOMIC_RELEASE);
	ret = sleeper->call == DRIVE ? CALL(sleeper->fd, DRIVE, 0) :
				       CALL(sleeper->fd, COLLECT, &collect);
	getrusage(RUSAGE_THREAD, &after);
	sleeper->sleeps = after.ru_nvcsw - before.ru_nvcsw;
	return (void *)ret;
}

/* Returns when the thread is about to make its call. */
static void start(struct sleeper *sleeper)
{
	sleeper->tid = 0;
	if (pthread_create(&sleeper->thread, NULL, make_call, sleeper))
		abort();
	while (!__atomic_load_n(&sleeper->tid, __ATOMIC_ACQUIRE))
		sched_yield();
}

/* Waits until the thread sleeps or has ended. One that spins is only given time. */
static void settle(const struct sleeper *sleeper)
{
	const char *stat;
	char path[64];

	sprintf(path, "/proc/self/task/%d/stat", sleeper->tid);
	do {
		sleep_ns(10 * MS);
		stat = read_text(path);
	} while (sleeper->call != SPIN && *stat && !strstr(stat, ") S "));
}

static void start_and_settle(struct sleeper *sleeper)
{
	start(sleeper);
	settle(sleeper);
}

/* Returns the result of the call, or -ETIMEDOUT. */
static long finish(const struct sleeper *sleeper)
{
	struct timespec limit;
	void *value;

	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += PATIENCE_SECONDS;
	return -pthread_timedjoin_np(sleeper->thread, &value, &limit) ?:
		       (long)value;
}

/* Ends the call in the ordinary way, through the descriptor @fd. */
static long wake_and_finish(const struct sleeper *sleeper, int fd)
{
	return set_alarm(fd, 0) ?: CALL(fd, DISMISS, 0) ?: finish(sleeper);
}

static int open_shared(void)
{
	int fd = open_wheel(O_CLOEXEC);

	return CALL(fd, SHARE, 0) ?: fd;
}

FIXTURE(closing)
{
	struct sleeper sleeper;
};

FIXTURE_VARIANT(closing)
{
	enum call call;
};

FIXTURE_VARIANT_ADD(closing, collect){ COLLECT };
FIXTURE_VARIANT_ADD(closing, spin){ SPIN };
FIXTURE_VARIANT_ADD(closing, drive){ DRIVE };

#define SLEEPER (&self->sleeper)
#define FD (self->sleeper.fd)

FIXTURE_SETUP(closing)
{
	self->sleeper = (struct sleeper){ variant->call, open_shared() };
	ASSERT_GE(FD, 0);
}

FIXTURE_TEARDOWN(closing)
{
}

TEST_F(closing, close_range_ends_the_call_although_a_mapping_remains)
{
	ASSERT_NE(NULL, map_shared(FD, PAGE, KTWHEEL_MAP_QUEUES));
	start_and_settle(SLEEPER);
	ASSERT_EQ(0, syscall(SYS_close_range, FD, ~0U, 0));
	EXPECT_EQ(-EBADF, finish(SLEEPER));
}

TEST_F(closing, another_wheel_in_its_place_ends_the_call)
{
	start_and_settle(SLEEPER);
	ASSERT_EQ(FD, dup2(open_shared(), FD));
	EXPECT_EQ(-EBADF, finish(SLEEPER));
}

TEST_F(closing, call_goes_on_while_there_is_a_duplicate)
{
	int copy = dup(FD);

	start_and_settle(SLEEPER);
	close(dup(FD));
	settle(SLEEPER);
	/* A thread that spins is not known to have made its call yet. */
	if (variant->call != SPIN)
		close(FD);
	settle(SLEEPER);
	EXPECT_EQ(0, wake_and_finish(SLEEPER, copy));
}

TEST_F(closing, last_duplicate_ends_the_call)
{
	int copy = dup(FD);

	start_and_settle(SLEEPER);
	close(FD);
	settle(SLEEPER);
	close(copy);
	EXPECT_EQ(-EBADF, finish(SLEEPER));
}

TEST_F(closing, close_exit_and_exec_of_a_child_do_not_even_wake_the_thread)
{
	int i;

	start_and_settle(SLEEPER);
	for (i = 0; i < CLOSES; i++) {
		pid_t child = fork();

		if (!child && i % 3 == 0)
			_exit(close(FD));
		if (!child && i % 3 == 1)
			_exit(execlp("true", "true", NULL));
		if (!child)
			_exit(0);
		ASSERT_EQ(0, reap(child));
		settle(SLEEPER);
	}
	EXPECT_EQ(0, wake_and_finish(SLEEPER, FD));
	EXPECT_LT(SLEEPER->sleeps, CLOSES / 4);
}

/* The parent sleeps first, and so it is not the last that the module has seen do so. */
TEST_F(closing, each_process_is_ended_only_by_its_own_close)
{
	struct sleeper in_child = { COLLECT, FD };
	pid_t child;

	start_and_settle(SLEEPER);
	child = fork();
	if (!child) {
		start_and_settle(&in_child);
		raise(SIGSTOP);
		settle(&in_child);
		if (pthread_tryjoin_np(in_child.thread, NULL) != EBUSY)
			_exit(1);
		close(FD);
		_exit(finish(&in_child) == -EBADF ? 0 : 2);
	}
	ASSERT_EQ(child, waitpid(child, NULL, WUNTRACED));
	close(FD);
	EXPECT_EQ(-EBADF, finish(SLEEPER));
	kill(child, SIGCONT);
	EXPECT_EQ(0, reap(child));
}

TEST_F(closing, close_ends_the_call_of_every_thread)
{
	struct sleeper others[40];
	int i;

	for (i = 0; i < ARRAY_SIZE(others); i++) {
		others[i] = (struct sleeper){ COLLECT, FD };
		start_and_settle(&others[i]);
	}
	start_and_settle(SLEEPER);
	close(dup(FD));
	close(FD);
	for (i = 0; i < ARRAY_SIZE(others); i++)
		ASSERT_EQ(-EBADF, finish(&others[i]));
	EXPECT_EQ(-EBADF, finish(SLEEPER));
}

TEST_F(closing, close_just_as_the_call_begins_ends_it)
{
	int i;

	for (i = 0; i < 300; i++) {
		uint64_t until;

		/* Every other call begins by searching for its descriptor. */
		if (i % 2)
			close(dup(FD));
		start(SLEEPER);
		for (until = now_ns() + i * i; now_ns() < until;)
			;
		close(FD);
		ASSERT_EQ(-EBADF, finish(SLEEPER));
		FD = open_shared();
	}
}

TEST_HARNESS_MAIN
