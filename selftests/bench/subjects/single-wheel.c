// SPDX-License-Identifier: GPL-2.0-only
/*
 * A hashed wheel of one level. A timer that is more than a revolution away is
 * passed over until its time comes. Empty slots cause no wake-up.
 */
#include "epoll-loop.h"
#include "list-timer.h"

#define SLOTS 8192

static struct link slots[SLOTS];
static struct list_timer *timers;
static uint64_t next_tick;

static int wheel_open(const struct setup *setup)
{
	int i;

	for (i = 0; i < SLOTS; i++)
		list_init(&slots[i]);
	next_tick = now_ns() >> TICK_SHIFT;
	timers = list_timers_allocate(setup->timers);
	return timers ? alarm_open() : -ENOMEM;
}

static int wheel_arm(uint32_t id, uint64_t deadline)
{
	uint64_t tick = (deadline + TICK_NS - 1) >> TICK_SHIFT;
	struct list_timer *timer = &timers[id];

	if (tick < next_tick)
		tick = next_tick;
	list_timer_unlink(timer);
	timer->due = deadline;
	list_append(&slots[tick % SLOTS], &timer->link);
	return 0;
}

static int wheel_cancel(uint32_t id)
{
	list_timer_cancel(&timers[id]);
	return 0;
}

static uint64_t next_work(uint64_t until)
{
	uint64_t end = min_u64(next_tick + SLOTS, (until >> TICK_SHIFT) + 1);
	uint64_t tick;

	for (tick = next_tick; tick < end; tick++)
		if (!list_empty(&slots[tick % SLOTS]))
			return tick << TICK_SHIFT;
	return NEVER;
}

static inline void expire_slot(uint64_t tick, uint64_t now)
{
	struct link *slot = &slots[tick % SLOTS], *link, *next;

	for (link = slot->next; link != slot; link = next) {
		struct list_timer *timer = list_timer_of(link);

		next = link->next;
		if (timer->due <= now) {
			list_timer_cancel(timer);
			expired(timer - timers);
		}
	}
}

/* next_tick advances first, so a callback cannot arm into the slot being run. */
static inline void expire_ticks(uint64_t now)
{
	while (next_tick <= now >> TICK_SHIFT)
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

/* Also runs the next tick's timers that are due, which may save a wake-up. */
static int run_due(unsigned int woken)
{
	uint64_t now = loop_now(woken);

	expire_ticks(now);
	expire_slot(next_tick, now);
	return 0;
}

/* Postponing the timerfd costs less than a needless wake-up. */
static int run_and_move(unsigned int woken)
{
	run_due(woken);
	return alarm_move(wheel_next_tick(), woken & WOKEN_BY_TIMERS);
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

WHEEL_SUBJECT(single_wheel, .name = "single-wheel", .suits = FOR_COSTS,
	      .summary = "a hashed wheel of 8,192 slots, with one timerfd",
	      .wait = wheel_wait);
WHEEL_SUBJECT(
	with_moved, .name = "wheel-fd-moved", .suits = FOR_REPLAY,
	.summary = "the hashed wheel in epoll; moves its timerfd both ways",
	.loop = wheel_moved_loop, .syscalls = alarm_syscalls);
WHEEL_SUBJECT(with_timeout, .name = "wheel-timeout", .suits = FOR_REPLAY,
	      .summary = "the hashed wheel with time-outs of epoll_pwait2",
	      .loop = wheel_timeout_loop, .syscalls = alarm_syscalls);
