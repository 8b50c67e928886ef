// SPDX-License-Identifier: GPL-2.0-only
/*
 * Unlike the kernel's own timers, ours are known to debug objects only while they are
 * pending. So a timer on a stack needs no special calls, and no object still points
 * to the descriptor below when this module is unloaded.
 */
#include <linux/debugobjects.h>
#include <linux/sched/task_stack.h>

#include "debug.h"

static void *name_callback(void *address)
{
	const struct ktwheel_timer *timer = address;

	return timer->callback;
}

/* Takes the timer out of its list, so that its neighbours there still fire. */
static bool cancel_misused(void *address, enum debug_obj_state state)
{
	struct ktwheel_timer *timer = address;
	struct ktwheel *handle = timer->wheel;
	unsigned long flags;
	bool was_pending;

	/* If its user has cleared it already, nothing can be saved. */
	if (state != ODEBUG_STATE_ACTIVE || !handle)
		return false;
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	was_pending = ktwheel_handle_cancel(handle, timer);
	if (was_pending)
		ktwheel_debug_untrack(timer);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return was_pending;
}

static const struct debug_obj_descr descriptor = {
	.name = "ktwheel_timer",
	.debug_hint = name_callback,
	.fixup_init = cancel_misused,
	.fixup_free = cancel_misused,
};

static void init_object(void *address)
{
	if (object_is_on_stack(address))
		debug_object_init_on_stack(address, &descriptor);
	else
		debug_object_init(address, &descriptor);
}

void ktwheel_debug_check_idle(struct ktwheel_timer *timer)
{
	init_object(timer);
	debug_object_free(timer, &descriptor);
}

/*
 * On PREEMPT_RT the pool of debug objects grows only in a call that is made with
 * preemption enabled, which ktwheel_debug_track() is not. Any object will do.
 */
void ktwheel_debug_refill(void)
{
	long object = 0;

	init_object(&object);
	debug_object_free(&object, &descriptor);
}

void ktwheel_debug_track(struct ktwheel_timer *timer)
{
	init_object(timer);
	debug_object_activate(timer, &descriptor);
	list_add(&timer->tracked, &timer->wheel->tracked);
}

void ktwheel_debug_untrack(struct ktwheel_timer *timer)
{
	list_del(&timer->tracked);
	debug_object_deactivate(timer, &descriptor);
	debug_object_free(timer, &descriptor);
}

void ktwheel_debug_untrack_all(struct ktwheel *handle)
{
	struct ktwheel_timer *timer, *next;

	list_for_each_entry_safe(timer, next, &handle->tracked, tracked) {
		ktwheel_debug_untrack(timer);
		cond_resched();
	}
}
