/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Maps a driver's timer_list calls onto ktwheel, with no change to the driver. Its module gets one
 * wheel, which port.c creates before the driver's init function and destroys after its exit.
 *
 * This renames struct timer_list, so it must come after every kernel header that the driver
 * includes. A timer's flags are not mapped, so one that has any does not compile.
 */
#ifndef _KTWHEEL_PORT_TIMER_LIST_H
#define _KTWHEEL_PORT_TIMER_LIST_H

#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/timer.h>

#include "port.h"

/* Drivers read @expires, and set it for add_timer(). */
struct port_timer {
	struct ktwheel_timer timer;
	void (*function)(struct port_timer *timer);
	unsigned long expires;
};

static inline void port_expired(struct ktwheel_timer *inner,
				const struct ktwheel_expiry *expiry)
{
	struct port_timer *timer =
		container_of(inner, struct port_timer, timer);

	timer->function(timer);
}

/* A time in jiffies becomes the same distance from now. */
static inline int port_arm(struct port_timer *timer, unsigned long expires,
			   int (*arm)(struct ktwheel_timer *timer,
				      u64 deadline))
{
	u64 delay = (u64)max_t(long, expires - jiffies, 0) * TICK_NSEC;

	return arm(&timer->timer, ktwheel_now(port_wheel) + delay) > 0;
}

static inline int port_mod(struct port_timer *timer, unsigned long expires)
{
	timer->expires = expires;
	return port_arm(timer, expires, ktwheel_arm_at);
}

static inline int port_mod_pending(struct port_timer *timer,
				   unsigned long expires)
{
	if (ktwheel_pending(&timer->timer))
		timer->expires = expires;
	return port_arm(timer, expires, ktwheel_arm_if_pending);
}

static inline int port_reduce(struct port_timer *timer, unsigned long expires)
{
	if (!ktwheel_pending(&timer->timer) ||
	    time_before(expires, timer->expires))
		timer->expires = expires;
	return port_arm(timer, expires, ktwheel_reduce);
}

static inline void port_add(struct port_timer *timer)
{
	port_mod(timer, timer->expires);
}

static inline struct ktwheel_timer *
port_prepare(struct port_timer *timer,
	     void (*function)(struct port_timer *timer))
{
	timer->function = function;
	return &timer->timer;
}

#undef timer_setup
#define timer_setup(port, function, flags)                           \
	ktwheel_timer_init(port_prepare(port, function), port_wheel, \
			   BUILD_BUG_ON_ZERO(flags), port_expired)

#define timer_list port_timer
#define add_timer port_add
#define mod_timer port_mod
#define mod_timer_pending port_mod_pending
#define timer_reduce port_reduce
#define timer_pending(port) ktwheel_pending(&(port)->timer)
#define timer_delete(port) ktwheel_cancel(&(port)->timer)
#define timer_delete_sync(port) ktwheel_cancel_sync(&(port)->timer)
#define timer_delete_sync_try(port) ktwheel_try_cancel(&(port)->timer)
#define timer_shutdown_sync(port) ktwheel_shutdown(&(port)->timer)
#define del_timer timer_delete
#define del_timer_sync timer_delete_sync
#define try_to_del_timer_sync timer_delete_sync_try

#undef module_init
#undef module_exit
#define module_init(function) \
	int port_driver_init(void) __copy(function) __alias(function)
#define module_exit(function) \
	void port_driver_exit(void) __copy(function) __alias(function)

#endif /* _KTWHEEL_PORT_TIMER_LIST_H */
