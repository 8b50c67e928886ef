// SPDX-License-Identifier: GPL-2.0-only
/*
 * A hashed wheel of one level. A timer that is more than a revolution away is
 * passed over until its time comes. Empty slots cause no wake-up.
 */
#include "epoll-loop.h"
#include "link.h"

#define SLOTS 8192

static struct link slots[SLOTS], *timers;
static uint64_t next_tick, round_up;
static unsigned int shift;

static int wheel_open(const struct setup *setup)
{
	int i;

	for (i = 0; i < SLOTS; i++)
		link_init(&slots[i]);
	shift = setup->tick_shift;
	round_up = (1ULL << shift) - 1;
	next_tick = now_ns() >> shift;
	timers = links_allocate(setup->timers);
	return timers ? alarm_open() : -ENOMEM;
}

static int wheel_arm(uint32_t id, uint64_t deadline)
{
	uint64_t tick = (deadline + round_up) >> shift;
	struct link *timer = &timers[id];

	if (tick < next_tick)
		tick = next_tick;
	link_leave(timer);
	timer->due = deadline;
	link_after(&slots[tick % SLOTS], timer);
	return 0;
}

static int wheel_cancel(uint32_t id)
{
	link_remove(&timers[id]);
	return 0;
}

static uint64_t next_work(uint64_t until)
{
	uint64_t end = min_u64(next_tick + SLOTS, (until >> shift) + 1), tick;

	for (tick = next_tick; tick < end; tick++)
		if (!link_empty(&slots[tick % SLOTS]))
			return tick << shift;
	return NEVER;
}

static inline void expire_slot(uint64_t tick, uint64_t now)
{
	struct link *slot = &slots[tick % SLOTS], *timer, *next;

	for (timer = slot->next; timer != slot; timer = next) {
		next = timer->next;
		if (timer->due <= now) {
			link_remove(timer);
			expired(timer - timers);
		}
	}
}

/* The wheel moves on first, so that no callback arms into the slot in hand. */
static inline void expire_ticks(uint64_t now)
{
	while (next_tick <= now >> shift)
		expire_slot(next_tick++, now);
}

static int wheel_wait(uint64_t until)
{
	int err = alarm_sleep(next_work(until), until);

	expire_ticks(now_ns());
	return err;
}

static uint64_t wheel_next_tick(void)
{
	return next_work(NEVER);
}

/* Timers of the next tick that are already due may save it a wake-up. */
static int run_due(unsigned int woken)
{
	uint64_t now = loop_now(woken);

	expire_ticks(now);
	expire_slot(next_tick, now);
	return 0;
}

/* The timerfd is set only when it has rung or would ring too late. */
static int run_and_set(unsigned int woken)
{
	run_due(woken);
	return alarm_advance(wheel_next_tick(), woken & WOKEN_BY_TIMERS);
}

/* This also postpones it, which costs less than a needless wake-up. */
static int run_and_move(unsigned int woken)
{
	run_due(woken);
	return alarm_move(wheel_next_tick(), woken & WOKEN_BY_TIMERS);
}

static int wheel_fd_loop(int socket, bool (*receive)(void))
{
	return alarm_loop(socket, receive, run_and_set);
}

static int wheel_moved_loop(int socket, bool (*receive)(void))
{
	return alarm_loop(socket, receive, run_and_move);
}

static int wheel_timeout_loop(int socket, bool (*receive)(void))
{
	return timeout_loop(socket, receive, wheel_next_tick, run_due);
}

#define WHEEL_SUBJECT(variable, ...)                            \
	SUBJECT(variable, .open = wheel_open, .arm = wheel_arm, \
		.cancel = wheel_cancel, __VA_ARGS__)

WHEEL_SUBJECT(single_wheel, .name = "single-wheel", .wait = wheel_wait);
WHEEL_SUBJECT(with_fd, .name = "wheel-fd", .loop = wheel_fd_loop,
	      .syscalls = alarm_syscalls);
WHEEL_SUBJECT(with_moved, .name = "wheel-fd-moved", .loop = wheel_moved_loop,
	      .syscalls = alarm_syscalls);
WHEEL_SUBJECT(with_timeout, .name = "wheel-timeout", .loop = wheel_timeout_loop,
	      .syscalls = alarm_syscalls);
