// SPDX-License-Identifier: GPL-2.0-only
/* A binary min-heap in an array that holds the keys; timers move in place. */
#include <poll.h>

#include "epoll-loop.h"

/* The root is entry 1. Entry 0 is due at 0, so that no entry rises above the root. */
static struct entry {
	uint64_t due;
	uint32_t id;
} * heap;

/* Where each id is in the heap, or 0 if it is not pending. */
static uint32_t *places;
static size_t size;
static int empty_epoll;
static bool in_callbacks;

static int heap_open(const struct setup *setup)
{
	heap = calloc(setup->timers + 1, sizeof(*heap));
	places = calloc(setup->timers, sizeof(*places));
	return heap && places ? alarm_open() : -ENOMEM;
}

/* Touches the memory, so that arming takes no fault. */
static int heap_create(uint32_t id)
{
	heap[id + 1].due = 0;
	places[id] = 0;
	return 0;
}

static void put(size_t place, struct entry entry)
{
	heap[place] = entry;
	places[entry.id] = place;
}

/* Moves @entry up or down from @place until the heap is in order. */
static void sift(size_t place, struct entry entry)
{
	size_t child;

	for (; heap[place / 2].due > entry.due; place /= 2)
		put(place, heap[place / 2]);
	for (; (child = 2 * place) <= size; place = child) {
		child += child < size && heap[child + 1].due < heap[child].due;
		if (heap[child].due >= entry.due)
			break;
		put(place, heap[child]);
	}
	put(place, entry);
}

static int heap_arm(uint32_t id, uint64_t deadline)
{
	sift(places[id] ?: ++size, (struct entry){ deadline, id });
	return 0;
}

static int heap_cancel(uint32_t id)
{
	size_t place = places[id];

	places[id] = 0;
	if (place && place != size--)
		sift(place, heap[size + 1]);
	return 0;
}

static inline void heap_expire(uint64_t now)
{
	while (size && heap[1].due <= now) {
		uint32_t id = heap[1].id;

		heap_cancel(id);
		expired(id);
	}
}

static uint64_t first_deadline(void)
{
	return size ? heap[1].due : NEVER;
}

static int heap_wait(uint64_t until)
{
	int err = alarm_sleep(first_deadline(), until);

	heap_expire(now_ns());
	return err;
}

/* A sleep that succeeds has reached its time, so the clock is not read again. */
static int nanosleep_wait(uint64_t until)
{
	uint64_t time = min_u64(first_deadline(), until), now = now_ns();

	if (time > now) {
		struct timespec end = to_timespec(time);
		int err = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end,
					  NULL);

		if (err)
			return -err;
		now = time;
	}
	heap_expire(now);
	return 0;
}

/* This cannot watch the socket while it sleeps, so it looks after each wake-up. */
static int nanosleep_loop(int socket, bool (*receive)(void))
{
	struct pollfd watched = { .fd = socket, .events = POLLIN };
	int err;

	do
		err = nanosleep_wait(NEVER);
	while (!err && (poll(&watched, 1, 0) <= 0 || receive()));
	return err;
}

static int pwait2_open(const struct setup *setup)
{
	empty_epoll = epoll_create1(0);
	return or_errno(empty_epoll) ?: heap_open(setup);
}

static int pwait2_wait(uint64_t until)
{
	uint64_t time = min_u64(first_deadline(), until), now = now_ns();
	int result = 0;

	if (time > now) {
		result = loop_wait(empty_epoll, time - now);
		now = now_ns();
	}
	heap_expire(now);
	return result;
}

/* The end of the tick in which the first timer falls due. */
static uint64_t end_of_tick(void)
{
	return size ? (heap[1].due + TICK_NS - 1) & -TICK_NS : NEVER;
}

/* The latest that the first timer may run. Waking then lets more timers share it. */
static uint64_t tick_after_deadline(void)
{
	return size ? heap[1].due + TICK_NS - 1 : NEVER;
}

static int run_due(unsigned int woken)
{
	heap_expire(loop_now(woken));
	return 0;
}

/* The timerfd is set only when it has rung or would ring too late. */
static int run_and_set(unsigned int woken)
{
	run_due(woken);
	return alarm_advance(end_of_tick(), woken & WOKEN_BY_TIMERS);
}

/* This also postpones the timerfd, which costs less than a needless wake-up. */
static inline int move_with_slack(unsigned int woken)
{
	return alarm_move(tick_after_deadline(), woken & WOKEN_BY_TIMERS);
}

static int run_and_move_with_slack(unsigned int woken)
{
	run_due(woken);
	return move_with_slack(woken);
}

/* Unless callbacks run, the packets share this reading of the clock. */
static int run_due_first(unsigned int woken)
{
	turn_time = now_ns();
	if (first_deadline() > turn_time)
		return 0;
	heap_expire(turn_time);
	if (woken & WOKEN_BY_SOCKET)
		turn_time = now_ns();
	return 0;
}

/*
 * An eager heap is not told when a turn ends. It moves its timerfd in any call that
 * changes its first deadline, but only once for all the callbacks of a turn.
 */
static int eager_run_due(unsigned int woken)
{
	in_callbacks = true;
	run_due_first(woken);
	in_callbacks = false;
	return move_with_slack(woken);
}

static int eager_arm(uint32_t id, uint64_t deadline)
{
	heap_arm(id, deadline);
	return in_callbacks ? 0 : move_with_slack(0);
}

static int eager_cancel(uint32_t id)
{
	heap_cancel(id);
	return in_callbacks ? 0 : move_with_slack(0);
}

static int heap_fd_loop(int socket, bool (*receive)(void))
{
	return alarm_loop(socket, receive, run_and_set);
}

static int heap_fd_slack_loop(int socket, bool (*receive)(void))
{
	return alarm_loop(socket, receive, run_and_move_with_slack);
}

static int heap_before_loop(int socket, bool (*receive)(void))
{
	const struct loop_timers timers = {
		.fd = alarm_fd(),
		.events = EPOLLIN | EPOLLET,
		.before_packets = run_due_first,
		.after_wait = move_with_slack,
	};

	return epoll_loop(socket, receive, timers);
}

static int eager_loop(int socket, bool (*receive)(void))
{
	const struct loop_timers timers = {
		.fd = alarm_fd(),
		.events = EPOLLIN | EPOLLET,
		.before_packets = eager_run_due,
	};

	return epoll_loop(socket, receive, timers);
}

static int heap_timeout_loop(int socket, bool (*receive)(void))
{
	return timeout_loop(socket, receive, end_of_tick, run_due);
}

static int heap_timeout_slack_loop(int socket, bool (*receive)(void))
{
	return timeout_loop(socket, receive, tick_after_deadline, run_due);
}

static int pwait2_loop(int socket, bool (*receive)(void))
{
	return timeout_loop(socket, receive, first_deadline, run_due);
}

#define HEAP_SUBJECT(variable, ...)                                 \
	SUBJECT(variable, .open = heap_open, .create = heap_create, \
		.arm = heap_arm, .cancel = heap_cancel, __VA_ARGS__)

HEAP_SUBJECT(min_heap, .name = "min-heap", .suits = FOR_COSTS,
	     .summary = "a binary heap in an array, with one timerfd",
	     .wait = heap_wait);
HEAP_SUBJECT(with_fd, .name = "heap-fd", .suits = FOR_REPLAY,
	     .summary = "the heap in epoll; sets its timerfd only when it must",
	     .loop = heap_fd_loop, .syscalls = alarm_syscalls);
HEAP_SUBJECT(with_fd_slack, .name = "heap-fd-slack", .suits = FOR_REPLAY,
	     .summary = "the heap in epoll; wakes a whole tick after a deadline",
	     .loop = heap_fd_slack_loop, .syscalls = alarm_syscalls);
HEAP_SUBJECT(before, .name = "heap-fd-slack-before", .suits = FOR_REPLAY,
	     .summary = "heap-fd-slack, running timers before the packets",
	     .loop = heap_before_loop, .syscalls = alarm_syscalls,
	     .sets_turn_time = true);
HEAP_SUBJECT(with_timeout, .name = "heap-timeout", .suits = FOR_REPLAY,
	     .summary = "the heap with time-outs of epoll_pwait2",
	     .loop = heap_timeout_loop, .syscalls = alarm_syscalls);
HEAP_SUBJECT(with_timeout_slack, .name = "heap-timeout-slack",
	     .suits = FOR_REPLAY,
	     .summary = "heap-timeout, waking a whole tick after a deadline",
	     .loop = heap_timeout_slack_loop, .syscalls = alarm_syscalls);
HEAP_SUBJECT(with_nanosleep, .name = "heap-nanosleep", .suits = FOR_LATENESS,
	     .summary = "the heap with exact deadlines, in clock_nanosleep",
	     .wait = nanosleep_wait, .loop = nanosleep_loop);

SUBJECT(eager, .name = "heap-fd-eager-before", .suits = FOR_REPLAY,
	.summary = "heap-fd-slack-before, with no call at the end of a turn",
	.open = heap_open, .create = heap_create, .arm = eager_arm,
	.cancel = eager_cancel, .loop = eager_loop, .syscalls = alarm_syscalls,
	.sets_turn_time = true);
SUBJECT(with_pwait2, .name = "heap-pwait2", .suits = FOR_LATENESS,
	.summary = "the heap with exact deadlines, in epoll_pwait2",
	.open = pwait2_open, .create = heap_create, .arm = heap_arm,
	.cancel = heap_cancel, .wait = pwait2_wait, .loop = pwait2_loop);
