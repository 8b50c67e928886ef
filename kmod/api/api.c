// SPDX-License-Identifier: GPL-2.0-only
/* The in-kernel API, which <ktwheel/kernel.h> documents. Cancelling is in cancel.c. */
#include <linux/export.h>
#include <linux/slab.h>

#include "callbacks.h"
#include "cancel.h"
#include "debug.h"
#include "postpone.h"

static void free_handle(struct ktwheel *handle)
{
	ktwheel_callback_lock_put(handle->callback_lock);
	free_percpu(handle->postponed);
	kvfree(handle);
}

static struct ktwheel *create(const struct ktwheel_config *config,
			      unsigned int flags, int cpu)
{
	bool hardirq = flags & KTWHEEL_CREATE_HARDIRQ;
	gfp_t gfp = GFP_KERNEL;
	struct ktwheel *handle;
	int err;

	if (flags & ~(KTWHEEL_CREATE_HARDIRQ | KTWHEEL_CREATE_ACCOUNTED))
		return ERR_PTR(-EINVAL);
	if (flags & KTWHEEL_CREATE_ACCOUNTED)
		gfp |= __GFP_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	handle = kvzalloc(sizeof(*handle), gfp);
	if (!handle)
		return ERR_PTR(-ENOMEM);
	handle->postponed = alloc_percpu_gfp(u64, gfp);
	if (!handle->postponed)
		goto no_memory;
	if (ktwheel_callbacks_preemptible(hardirq)) {
		handle->callback_lock = ktwheel_callback_lock_create(gfp);
		if (!handle->callback_lock)
			goto no_memory;
	}
	INIT_HLIST_HEAD(&handle->cancellers);
	INIT_LIST_HEAD(&handle->tracked);
	handle->hardirq = hardirq;
	ktwheel_callbacks_init(handle, cpu);

	err = config ? ktwheel_configure(handle, config) : 0;
	if (err) {
		ktwheel_destroy(handle);
		return ERR_PTR(err);
	}
	return handle;

no_memory:
	free_handle(handle);
	return ERR_PTR(-ENOMEM);
}

struct ktwheel *ktwheel_create_flags(const struct ktwheel_config *config,
				     unsigned int flags)
{
	return create(config, flags, -1);
}
EXPORT_SYMBOL_GPL(ktwheel_create_flags);

struct ktwheel *ktwheel_create_on(const struct ktwheel_config *config,
				  unsigned int flags, unsigned int cpu)
{
	if (cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return ERR_PTR(-EINVAL);
	return create(config, flags, cpu);
}
EXPORT_SYMBOL_GPL(ktwheel_create_on);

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

	ktwheel_callbacks_stop(handle);
	ktwheel_debug_untrack_all(handle);
	free_handle(handle);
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

u64 ktwheel_next_expiry(struct ktwheel *handle)
{
	const struct ktwheel_wheel *wheel = ktwheel_handle_wheel(handle);
	unsigned long flags = ktwheel_engine_lock_irqsave(&handle->engine);
	u64 next = handle->running || wheel->stats.ready ?
			   wheel->position :
			   ktwheel_wheel_next_expiry(wheel);

	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return next;
}
EXPORT_SYMBOL_GPL(ktwheel_next_expiry);

void ktwheel_get_stats(struct ktwheel *handle, struct ktwheel_stats *stats)
{
	int cpu;

	ktwheel_engine_get_stats(&handle->engine, stats);
	for_each_possible_cpu(cpu)
		stats->arms += READ_ONCE(*per_cpu_ptr(handle->postponed, cpu));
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
	timer->latest_ns = 0;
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

/* Needs the lock, and a timer that is pending. */
static u64 deadline_of(const struct ktwheel_timer *timer)
{
	return max(timer->node.deadline, READ_ONCE(timer->latest_ns));
}

enum arming {
	ARM_AT,
	ARM_IN,
	ARM_IF_PENDING,
	ARM_IF_SOONER,
};

static __always_inline int lock_and_arm(struct ktwheel_timer *timer,
					u64 deadline, u64 period,
					enum arming how)
{
	bool relative = how == ARM_IN;
	struct ktwheel *handle = timer->wheel;
	struct ktwheel_engine *engine;
	struct ktwheel_wheel *wheel;
	unsigned long flags;
	u64 now, slack;
	int ret;

	if (unlikely(!handle))
		return -EINVAL;
	engine = &handle->engine;
	wheel = ktwheel_engine_wheel(engine);
	ktwheel_debug_refill();
	flags = ktwheel_engine_lock_irqsave(engine);
	if (how == ARM_IF_PENDING && !ktwheel_timer_is_pending(timer)) {
		ret = ktwheel_cancel_found_idle(timer);
		goto unlock;
	}
	if (how == ARM_IF_SOONER && ktwheel_timer_is_pending(timer) &&
	    deadline_of(timer) <= deadline) {
		/* A timer that is ready has been traced as expired. */
		if (timer->node.place != KTWHEEL_NODE_READY)
			trace_ktwheel_arm(&wheel->identity, &timer->node);
		ret = 1;
		goto unlock;
	}
	if (unlikely(timer->stopped)) {
		ret = ktwheel_cancel_intercept_arm(timer);
		if (ret != -EAGAIN)
			goto unlock;
	}
	now = ktwheel_engine_time_for_arm(engine, relative ? 0 : deadline);
	if (relative)
		deadline = ktwheel_add_time(now, deadline);
	slack = READ_ONCE(timer->slack_ns);
	ktwheel_wheel_prepare(wheel, &timer->node, timer->flags, period, slack);
	ret = ktwheel_wheel_arm(wheel, &timer->node, deadline, now);
	ktwheel_postpone_allow(timer, deadline, period, slack, now);
	if (!ret)
		ktwheel_debug_track(timer);
	ktwheel_handle_schedule(handle);
unlock:
	ktwheel_engine_unlock_irqrestore(engine, flags);
	return ret;
}

/* This is apart from its caller so that postponing saves no registers. */
static noinline int lock_and_arm_at(struct ktwheel_timer *timer, u64 deadline)
{
	return lock_and_arm(timer, deadline, 0, ARM_AT);
}

int ktwheel_arm_at(struct ktwheel_timer *timer, u64 deadline_ns)
{
	/* A timer lies on two cache lines, and their misses should overlap. */
	prefetchw(&timer->stopped);
	if (ktwheel_postpone(timer, deadline_ns, true))
		return 1;
	return lock_and_arm_at(timer, deadline_ns);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_at);

int ktwheel_arm_in(struct ktwheel_timer *timer, u64 delay_ns)
{
	/* Only a timer that may be postponed has the clock read for it without the lock. */
	if (READ_ONCE(timer->latest_ns) &&
	    ktwheel_postpone(timer,
			     ktwheel_add_time(ktwheel_now(timer->wheel),
					      delay_ns),
			     false))
		return 1;
	return lock_and_arm(timer, delay_ns, 0, ARM_IN);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_in);

int ktwheel_arm_every(struct ktwheel_timer *timer, u64 first_deadline_ns,
		      u64 period_ns)
{
	if (!period_ns)
		return -EINVAL;
	return lock_and_arm(timer, first_deadline_ns, period_ns, ARM_AT);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_every);

int ktwheel_arm_if_pending(struct ktwheel_timer *timer, u64 deadline_ns)
{
	if (!ktwheel_timer_is_pending(timer))
		return ktwheel_cancel_found_idle(timer);
	if (ktwheel_postpone(timer, deadline_ns, true))
		return 1;
	return lock_and_arm(timer, deadline_ns, 0, ARM_IF_PENDING);
}
EXPORT_SYMBOL_GPL(ktwheel_arm_if_pending);

int ktwheel_reduce(struct ktwheel_timer *timer, u64 deadline_ns)
{
	return lock_and_arm(timer, deadline_ns, 0, ARM_IF_SOONER);
}
EXPORT_SYMBOL_GPL(ktwheel_reduce);

u64 ktwheel_deadline(const struct ktwheel_timer *timer)
{
	struct ktwheel *handle = timer->wheel;
	u64 deadline = KTWHEEL_NEVER;
	unsigned long flags;

	if (!handle)
		return deadline;
	flags = ktwheel_engine_lock_irqsave(&handle->engine);
	if (ktwheel_timer_is_pending(timer))
		deadline = deadline_of(timer);
	ktwheel_engine_unlock_irqrestore(&handle->engine, flags);
	return deadline;
}
EXPORT_SYMBOL_GPL(ktwheel_deadline);

bool ktwheel_pending(const struct ktwheel_timer *timer)
{
	return ktwheel_timer_is_pending(timer);
}
EXPORT_SYMBOL_GPL(ktwheel_pending);
