/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The kinds of event loop that a program can build around a wheel, and a fixture
 * that runs a test on each backend and on the default one.
 */
#ifndef SELFTESTS_LOOPS_H
#define SELFTESTS_LOOPS_H

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "lib.h"

/* A timer that has not run after this long is lost, however slow the machine. */
#define PATIENCE (30 * SECOND)

/* Under instruction counting, the time that a real-time thread needs to wake. */
#define LATENCY (50 * US)

/**
 * enum loop_kind - how a loop sleeps, and when it dispatches
 * @LOOP_LEVEL: it polls ktw_fd(), and dispatches only when that is readable
 * @LOOP_EDGE: the same with edge-triggered epoll, dispatching once for each event
 * @LOOP_EVERY_TURN: it polls ktw_fd(), and dispatches whatever woke it
 * @LOOP_TIMEOUT_MS: it sleeps for ktw_timeout_ms(), and dispatches
 * @LOOP_TIMEOUT_NS: it sleeps for ktw_timeout_ns(), and dispatches
 * @LOOP_WAIT: it calls ktw_wait()
 * @LOOP_SPIN: it dispatches without ever sleeping
 * @LOOP_THREAD: it only sleeps, since the wheel has KTW_THREAD. A program can
 *	change between all the kinds before this one.
 */
enum loop_kind {
	LOOP_LEVEL,
	LOOP_EDGE,
	LOOP_EVERY_TURN,
	LOOP_TIMEOUT_MS,
	LOOP_TIMEOUT_NS,
	LOOP_WAIT,
	LOOP_SPIN,
	LOOP_THREAD,
};

static inline const char *loop_name(enum loop_kind kind)
{
	static const char *const names[] = {
		"level-triggered", "edge-triggered", "every turn",
		"ms time-outs",	   "ns time-outs",   "ktw_wait()",
		"spinning",	   "KTW_THREAD",
	};

	return names[kind];
}

/**
 * struct loop - an event loop and its wheel
 * @wheel: the wheel
 * @kind: how it sleeps now
 * @bound: the most callbacks in one dispatch, or 0
 * @tick: the tick that the wheel uses
 * @manual: the wheel has a manual clock, which jumps where another loop sleeps
 * @epoll: watches the descriptor from the first edge-triggered turn on, or is -1
 */
struct loop {
	struct ktw *wheel;
	enum loop_kind kind;
	unsigned int bound;
	uint64_t tick;
	bool manual;
	int epoll;
};

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline void loop_change(struct loop *loop, enum loop_kind kind)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	loop->kind = kind;
	if (kind <= LOOP_EVERY_TURN && ktw_fd(loop->wheel) < 0)
		abort();
	if (kind != LOOP_EDGE || loop->epoll >= 0)
		return;
	loop->epoll = epoll_create1(0);
	if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, ktw_fd(loop->wheel), &event))
		abort();
}

static inline int loop_open(struct loop *loop, enum loop_kind kind,
			    struct ktw_options options)
{
	int err;

	*loop = (struct loop){ .epoll = -1 };
	if (kind == LOOP_THREAD)
		options.flags |= KTW_THREAD;
	err = ktw_open(&loop->wheel, &options);
	if (err)
		return err;
	loop->tick = wheel_info(loop->wheel).tick_ns;
	loop->manual = options.backend == KTW_BACKEND_MANUAL;
	loop_change(loop, kind);
	return 0;
}

#define LOOP_OPEN(loop, kind, ...) \
	loop_open(loop, kind, (struct ktw_options){ __VA_ARGS__ })

static inline void loop_close(struct loop *loop)
{
	ktw_close(loop->wheel);
	if (loop->epoll >= 0)
		close(loop->epoll);
}

static inline uint64_t loop_now(struct loop *loop)
{
	return ktw_now(loop->wheel);
}

static inline struct timespec loop_time_left(struct loop *loop, uint64_t until)
{
	uint64_t now = loop_now(loop), left = later(until, now) - now;

	return (struct timespec){ left / SECOND, left % SECOND };
}

/* Lets time pass without looking at the wheel, as a busy program does. */
static inline void loop_stall(struct loop *loop, uint64_t until)
{
	uint64_t now = loop_now(loop);

	if (until > now)
		elapse(loop->wheel, until - now);
}

static inline bool loop_poll_once(struct loop *loop, uint64_t until)
{
	struct pollfd poller = { ktw_fd(loop->wheel), POLLIN };
	struct timespec left = loop_time_left(loop, until);
	struct epoll_event event;

	if (loop->kind == LOOP_EDGE)
		return syscall(SYS_epoll_pwait2, loop->epoll, &event, 1, &left,
			       NULL, 0) == 1;
	return ppoll(&poller, 1, &left, NULL) == 1;
}

static inline bool loop_poll(struct loop *loop, uint64_t until)
{
	uint64_t next;

	if (!loop->manual)
		return loop_poll_once(loop, until);
	if (loop_poll_once(loop, 0))
		return true;
	next = ktw_next(loop->wheel);
	loop_stall(loop, next > loop_now(loop) ? earlier(until, next) : until);
	return loop_poll_once(loop, 0);
}

static inline void loop_time_out(struct loop *loop, uint64_t until,
				 int64_t timeout)
{
	if (timeout >= 0)
		until = earlier(until, loop_now(loop) + timeout);
	loop_stall(loop, until);
}

/*
 * The first half of a turn. It ends by @until, when the program has other work.
 * Returns whether the loop would now dispatch.
 */
static inline bool loop_sleep(struct loop *loop, uint64_t until)
{
	switch (loop->kind) {
	case LOOP_LEVEL:
	case LOOP_EDGE:
		return loop_poll(loop, until);
	case LOOP_EVERY_TURN:
		loop_poll(loop, until);
		return true;
	case LOOP_TIMEOUT_MS:
		loop_time_out(loop, until,
			      ktw_timeout_ms(loop->wheel) * (int64_t)MS);
		return true;
	case LOOP_TIMEOUT_NS:
		loop_time_out(loop, until, ktw_timeout_ns(loop->wheel));
		return true;
	case LOOP_WAIT:
		if (ktw_wait(loop->wheel, until) < 0)
			abort();
		return false;
	case LOOP_SPIN:
		if (loop->manual)
			loop_stall(loop, earlier(until, ktw_next(loop->wheel)));
		return true;
	default:
		loop_stall(loop, until);
		return false;
	}
}

/* The second half of a turn. Returns the number of callbacks. */
static inline int loop_dispatch(struct loop *loop)
{
	int ran = ktw_dispatch(loop->wheel, loop->bound);

	if (ran < 0 || (loop->bound && ran > loop->bound))
		abort();
	return ran;
}

static inline void loop_turn(struct loop *loop, uint64_t until)
{
	if (loop_sleep(loop, until))
		loop_dispatch(loop);
}

/*
 * Runs the loop, with nothing but its timers to wake it, until callbacks have
 * raised @count to @goal. Returns false if that needed all of our patience.
 */
static inline bool loop_await(struct loop *loop, const unsigned int *count,
			      unsigned int goal)
{
	uint64_t until = loop_now(loop) + PATIENCE,
		 give_up = now_ns() + PATIENCE;

	while (__atomic_load_n(count, __ATOMIC_ACQUIRE) < goal) {
		if (loop->kind == LOOP_THREAD)
			sleep_ns(MS);
		else
			loop_turn(loop, until);
		if (loop_now(loop) >= until || now_ns() >= give_up)
			return false;
	}
	return true;
}

/* By how much a kind of loop oversleeps of its own accord. */
static inline uint64_t loop_rounding(const struct loop *loop)
{
	return loop->kind == LOOP_TIMEOUT_MS ? MS : 0;
}

FIXTURE(loops)
{
	struct loop loop;
};

FIXTURE_VARIANT(loops)
{
	enum ktw_backend backend;
};

FIXTURE_VARIANT_ADD(loops, kernel){ KTW_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(loops, timerfd){ KTW_BACKEND_TIMERFD };
FIXTURE_VARIANT_ADD(loops, automatic){ KTW_BACKEND_AUTO };
FIXTURE_VARIANT_ADD(loops, manual){ KTW_BACKEND_MANUAL };

FIXTURE_SETUP(loops)
{
	struct ktw *wheel;

	/* Or page faults and the kernel's own threads would count as lateness. */
	if (counting_instructions()) {
		ASSERT_EQ(0, set_fifo(80));
		ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	}
	/* In a guest the default backend must be the module. */
	if (variant->backend == KTW_BACKEND_AUTO && getenv("KTWHEEL_GUEST")) {
		ASSERT_EQ(0, ktw_open(&wheel, NULL));
		ASSERT_EQ(KTW_BACKEND_KERNEL, wheel_info(wheel).backend);
		ktw_close(wheel);
	}
}

FIXTURE_TEARDOWN(loops)
{
}

#endif /* SELFTESTS_LOOPS_H */
