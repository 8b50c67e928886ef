// SPDX-License-Identifier: GPL-2.0-only
/* The in-kernel API, which <ktwheel/kernel.h> documents. Cancelling is in callbacks.c. */
#include <linux/export.h>
#include <linux/slab.h>

#include "callbacks.h"
#include "debug.h"

struct ktwheel *ktwheel_create_flags(const struct ktwheel_config *config,
				     unsigned int flags)
{
	bool hardirq = flags & KTWHEEL_CREATE_HARDIRQ;
	const struct ktwheel_engine_setup setup = {
		.run = hardirq ? ktwheel_callbacks_hardirq :
				 ktwheel_callbacks_softirq,
		.mode = hardirq ? HRTIMER_MODE_ABS_HARD : HRTIMER_MODE_ABS_SOFT,
		.callback_offset = offsetof(struct ktwheel_timer, callback) -
				   offsetof(struct ktwheel_timer, node),
	};
	struct ktwheel *handle;
	int err;

	if (flags & ~KTWHEEL_CREATE_HARDIRQ)
		return ERR_PTR(-EINVAL);
	handle = kvzalloc(sizeof(*handle), GFP_KERNEL);
	if (!handle)
		return ERR_PTR(-ENOMEM);
	if (ktwheel_callbacks_preemptible(hardirq)) {
		handle->callback_lock =
			ktwheel_callback_lock_create(GFP_KERNEL);
		if (!handle->callback_lock) {
			kvfree(handle);
			return ERR_PTR(-ENOMEM);
		}
	}
	INIT_HLIST_HEAD(&handle->cancellers);
	INIT_LIST_HEAD(&handle->tracked);
	handle->hardirq = hardirq;
	ktwheel_engine_init(&handle->engine, &setup);

	err = config ? ktwheel_configure(handle, config) : 0;
	if (err) {
		ktwheel_destroy(handle);
		return ERR_PTR(err);
	}
	return handle;
}
EXPORT_SYMBOL_GPL(ktwheel_create_flags);

struct ktwheel *ktwheel_create(const struct ktwheel_config *config)
{
	return ktwheel_create_flags(config, 0);
}
EXPORT_SYMBOL_GPL(ktwheel_create);

void ktwheel_destroy(struct ktwheel *handle)
{
	unsigned long flags;

	if (IS_ERR_OR_NULL(handle))
		return;
	/* A run that is in progress ends with its present callback. */
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	ktwheel_engine_halt(&handle->engine);
	handle->awaited = true;
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	if (WARN(!in_task(), "ktwheel: an interrupt cannot free a wheel\n"))
		return;

	ktwheel_engine_stop(&handle->engine);
	ktwheel_callback_lock_put(handle->callback_lock);
	ktwheel_debug_untrack_all(handle);
	kvfree(handle);
}
EXPORT_SYMBOL_GPL(ktwheel_destroy);

int ktwheel_configure(struct ktwheel *handle,
		      const struct ktwheel_config *config)
{
	unsigned long flags;
	int err;

	if (config->set & KTWHEEL_SET_CAPACITY)
		return -EINVAL;
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	err = ktwheel_engine_configure(&handle->engine, config);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return err;
}
EXPORT_SYMBOL_GPL(ktwheel_configure);

u64 ktwheel_now(const struct ktwheel *handle)
{
	return ktwheel_engine_now(&handle->engine);
}
EXPORT_SYMBOL_GPL(ktwheel_now);

void ktwheel_get_stats(struct ktwheel *handle, struct ktwheel_stats *stats)
{
	ktwheel_engine_get_stats(&handle->engine, stats);
	stats->bytes = roundup_pow_of_two(sizeof(*handle));
}
EXPORT_SYMBOL_GPL(ktwheel_get_stats);

void ktwheel_timer_init_key(struct ktwheel_timer *timer, struct ktwheel *handle,
			    unsigned int flags, ktwheel_callback *callback,
			    const char *name, struct lock_class_key *key)
{
	bool in_own_callback;

	WARN_ON_ONCE(flags & ~KTWHEEL_ARM_EXACT);
	ktwheel_debug_check_idle(timer);
	if (WARN_ONCE(IS_ERR_OR_NULL(handle) || !callback,
		      "ktwheel: a timer needs a wheel and a callback\n")) {
		*timer = (struct ktwheel_timer){};
		return;
	}
	/* Somebody may be waiting to cancel whatever this callback goes on to arm. */
	in_own_callback = READ_ONCE(handle->running) == timer &&
			  ktwheel_handle_in_callback(handle);
	/* That caller may also be just arriving, so the wheel is never zeroed on the way. */
	WRITE_ONCE(timer->wheel, handle);
	timer->node = (struct ktwheel_node){
		.id = atomic_inc_return_relaxed(&handle->last_id),
	};
	timer->callback = callback;
	timer->slack_ns = 0;
	timer->flags = flags & KTWHEEL_ARM_EXACT;
	timer->stopped = in_own_callback ? KTWHEEL_TIMER_AWAITED : 0;
	lockdep_init_map(&timer->lockdep_map, name, key, 0);
}
EXPORT_SYMBOL_GPL(ktwheel_timer_init_key);

/* With lockdep, only a call through a pointer comes here, and not to the macro. */
#undef ktwheel_timer_init
void ktwheel_timer_init(struct ktwheel_timer *timer, struct ktwheel *handle,
			unsigned int flags, ktwheel_callback *callback)
{
	static struct lock_class_key key;

	ktwheel_timer_init_key(timer, handle, flags, callback, "ktwheel_timer",
			       &key);
}
EXPORT_SYMBOL_GPL(ktwheel_timer_init);

void ktwheel_timer_set_slack(struct ktwheel_timer *timer, u64 slack_ns)
{
	WRITE_ONCE(timer->slack_ns, slack_ns);
}
EXPORT_SYMBOL_GPL(ktwheel_timer_set_slack);

static __always_inline int arm(struct ktwheel_timer *timer, u64 deadline,
			       u64 period, bool relative)
{
	struct ktwheel *handle = timer->wheel;
	struct ktwheel_engine *engine;
	struct ktwheel_wheel *wheel;
	unsigned long flags;
	u64 now;
	int ret;

	if (unlikely(!handle))
		return -EINVAL;
	engine = &handle->engine;
	wheel = ktwheel_engine_wheel(engine);
	ktwheel_debug_refill();
	flags = ktwheel_engine_lock_irqsave(engine);
	if (unlikely(timer->stopped)) {
		ret = ktwheel_callbacks_intercept_arm(timer);
		if (ret != -EAGAIN)
			goto unlock;
	}
	now = ktwheel_engine_time_for_arm(engine, relative ? 0 : deadline);
	if (relative)
		deadline = ktwheel_add_time(now, deadline);
	ktwheel_wheel_prepare(wheel, &timer->node, timer->flags, period,
			      READ_ONCE(timer->slack_ns));
	ret = ktwheel_wheel_arm(wheel, &timer->node, deadline, now);
	if (!ret)
		ktwheel_debug_track(timer);
	ktwheel_handle_schedule(handle);
unlock:
	ktwheel_engine_unlock_irqrestore(engine, flags);
	return ret;
}

int ktwheel_arm_at(struct ktwheel_timer *timer, u64 deadline_ns)
{
	return arm(timer, deadline_ns, 0, false);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_at);

int ktwheel_arm_in(struct ktwheel_timer *timer, u64 delay_ns)
{
	return arm(timer, delay_ns, 0, true);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_in);

int ktwheel_arm_every(struct ktwheel_timer *timer, u64 first_deadline_ns,
		      u64 period_ns)
{
	if (!period_ns)
		return -EINVAL;
	return arm(timer, first_deadline_ns, period_ns, false);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_every);

bool ktwheel_pending(const struct ktwheel_timer *timer)
{
	/* Moving or repeating a timer never passes through the idle state. */
	return READ_ONCE(timer->node.state) != KTWHEEL_NODE_IDLE;
}
EXPORT_SYMBOL_GPL(ktwheel_pending);
