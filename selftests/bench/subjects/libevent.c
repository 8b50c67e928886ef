// SPDX-License-Identifier: GPL-2.0-only
/*
 * libevent without locks: a queue for the common time-out and a heap for the
 * rest. A turn runs inside its loop, where it does not read the clock to arm.
 */
#include <event2/event.h>
#include <event2/event_struct.h>

#include "../subject.h"

static struct event_base *base;
static struct event *timers, limit, turn;
static const struct timeval *common;
static uint64_t common_ns;
static void (*turn_work)(void);

/* Rounds up, and adds the microsecond that libevent's clock may have lost. */
static struct timeval to_timeval(uint64_t ns)
{
	uint64_t us = ns / USEC + 2;

	return (struct timeval){ us / 1000000, us % 1000000 };
}

static void on_expiry(evutil_socket_t fd, short events, void *id)
{
	expired((uintptr_t)id);
}

static void on_limit(evutil_socket_t fd, short events, void *unused)
{
}

static void on_turn(evutil_socket_t fd, short events, void *unused)
{
	turn_work();
	event_base_loopbreak(base);
}

static int libevent_open(const struct setup *setup)
{
	struct timeval duration = to_timeval(setup->common_ns);
	struct event_config *config = event_config_new();

	timers = calloc(setup->timers, sizeof(*timers));
	if (!timers || !config)
		return -ENOMEM;
	/* Its default clock is coarse, and would let timers fire early. */
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK |
					      EVENT_BASE_FLAG_PRECISE_TIMER);
	base = event_base_new_with_config(config);
	event_config_free(config);
	if (!base)
		return -ENOMEM;
	common_ns = setup->common_ns;
	common = event_base_init_common_timeout(base, &duration);
	evtimer_assign(&limit, base, on_limit, NULL);
	evtimer_assign(&turn, base, on_turn, NULL);
	return common ? 0 : -ENOMEM;
}

static int libevent_create(uint32_t id)
{
	return evtimer_assign(&timers[id], base, on_expiry,
			      (void *)(uintptr_t)id);
}

static void libevent_turn(void (*work)(void))
{
	turn_work = work;
	event_active(&turn, EV_TIMEOUT, 0);
	event_base_loop(base, EVLOOP_ONCE);
}

static int libevent_arm(uint32_t id, uint64_t deadline)
{
	struct timeval delay;

	if (deadline - turn_time == common_ns)
		return event_add(&timers[id], common);
	delay = to_timeval(time_between(turn_time, deadline));
	return event_add(&timers[id], &delay);
}

static int libevent_cancel(uint32_t id)
{
	return event_del(&timers[id]);
}

static int libevent_wait(uint64_t until)
{
	struct timeval delay = to_timeval(time_between(now_ns(), until));

	if (until != NEVER)
		event_add(&limit, &delay);
	event_base_loop(base, EVLOOP_ONCE);
	return event_del(&limit);
}

SUBJECT(libevent, .name = "libevent", .suits = FOR_WAITING,
	.summary = "event_add(), without locks", .open = libevent_open,
	.create = libevent_create, .turn = libevent_turn, .arm = libevent_arm,
	.cancel = libevent_cancel, .wait = libevent_wait);
