// SPDX-License-Identifier: GPL-2.0-only
/* Groups: host module */
/* Fork handlers, and manual wheels in a child. The sanitizers can deadlock in these. */
#include <stdatomic.h>

#include "modes.h"

enum {
	PREPARE,
	PARENT,
	CHILD
};

/* What the handlers do that are registered before the library's own, and after them. */
static void (*early[3])(void), (*late[3])(void);

#define HANDLER(when, stage)             \
	static void when##_##stage(void) \
	{                                \
		if (when[stage])         \
			when[stage]();   \
	}

HANDLER(early, PREPARE)
HANDLER(early, PARENT)
HANDLER(early, CHILD)
HANDLER(late, PREPARE)
HANDLER(late, PARENT)
HANDLER(late, CHILD)

static void register_early(void)
{
	pthread_atfork(early_PREPARE, early_PARENT, early_CHILD);
}

/* This runs before every constructor. */
static void (*const first)(void)
	__attribute__((used, section(".preinit_array"))) = register_early;

static __attribute__((constructor)) void register_late(void)
{
	pthread_atfork(late_PREPARE, late_PARENT, late_CHILD);
}

static enum ktw_backend backend;
static const struct ktw_options *options;
static struct ktw *wheel;

static void reopen(void)
{
	ktw_close(wheel);
	wheel = open_in_mode(backend, options);
}

TEST_F(lib, any_fork_handler_may_close_a_wheel_and_open_another)
{
	int stage;

	backend = variant->backend;
	for_each_mode(mode) {
		options = mode;
		wheel = open_in_mode(backend, mode);
		for (stage = 0; stage < 6; stage++) {
			void (**handler)(void) =
				&(stage < 3 ? early : late)[stage % 3];
			pid_t child;

			*handler = reopen;
			child = fork();
			*handler = NULL;
			if (!child)
				_exit(stage % 3 == CHILD &&
				      !new_timer_fires(wheel));
			EXPECT_EQ(0, reap(child));
			EXPECT_TRUE(new_timer_fires(wheel));
		}
		ktw_close(wheel);
	}
}

static pthread_mutex_t programs_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool enough;

static void lock(void)
{
	pthread_mutex_lock(&programs_lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&programs_lock);
}

static void *open_and_close(void *locked)
{
	while (!enough) {
		if (locked)
			lock();
		ktw_close(open_in_mode(backend, modes));
		if (locked)
			unlock();
		sched_yield();
	}
	return NULL;
}

TEST_F(lib, fork_waits_for_no_thread_that_opens_wheels)
{
	pthread_t threads[2];
	long i;

	backend = variant->backend;
	early[PREPARE] = lock;
	early[PARENT] = unlock;
	for (i = 0; i < 2; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, open_and_close,
					    (void *)i));
	for (i = 0; i < 50; i++) {
		pid_t child = fork();

		if (!child) {
			ktw_close(self->wheel);
			_exit(!new_timer_fires(open_in_mode(backend, modes)));
		}
		ASSERT_EQ(0, reap(child));
	}
	enough = true;
	for (i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

/* Runs the probe's timer, which is due at 1 ms, through the descriptor. */
static bool runs_through(int fd, struct probe *probe)
{
	return ktw_fd(probe->wheel) == fd && !readable(fd, 0) &&
	       !ktw_set_time(probe->wheel, MS) && readable(fd, 0) &&
	       ktw_dispatch(probe->wheel, 0) == 1 && !readable(fd, 0);
}

TEST(manual_wheel_is_the_childs_own_copy)
{
	pid_t (*const forks[])(void) = { fork, _Fork };
	struct probe probe;
	int hole, fd, i;
	pid_t child;

	hole = dup(0);
	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL));
	close(hole);
	ASSERT_EQ(0, probe_init(&probe, wheel, 0));
	ASSERT_EQ(0, ktw_arm_at(&probe.timer, MS));
	fd = ktw_fd(wheel);
	for (i = 0; i < 2; i++) {
		child = forks[i]();
		if (!child) {
			pid_t grandchild = forks[i]();

			/* Each ends with its descriptor readable. */
			_exit((grandchild && reap(grandchild)) ||
			      !runs_through(fd, &probe) ||
			      !new_timer_fires(wheel) ||
			      ktw_arm_at(&probe.timer, 0) || !readable(fd, 0));
		}
		EXPECT_EQ(0, reap(child));
	}
	EXPECT_TRUE(runs_through(fd, &probe));

	ASSERT_EQ(0, ktw_arm_at(&probe.timer, 0));
	child = fork();
	if (!child)
		_exit(!readable(fd, 0) || ktw_dispatch(wheel, 0) != 1);
	EXPECT_EQ(0, reap(child));
	EXPECT_TRUE(readable(fd, 0));
}

TEST(manual_wheel_with_a_thread_stays_with_the_parent)
{
	pid_t child;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_MANUAL, KTW_THREAD));
	child = fork();
	if (!child)
		_exit(ktw_set_time(wheel, MS) != -ECHILD);
	EXPECT_EQ(0, reap(child));
}

TEST_HARNESS_MAIN
