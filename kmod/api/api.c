// SPDX-License-Identifier: GPL-2.0-only
/* The in-kernel API, which <ktwheel/kernel.h> documents. */
#include <ktwheel/kernel.h>
#include <linux/completion.h>
#include <linux/export.h>
#include <linux/slab.h>

#include "engine/engine.h"

/* A thread in ktwheel_cancel_sync() of the running timer. */
struct canceller {
	struct list_head link;
	struct completion finished;
	bool was_pending;
};

/**
 * struct ktwheel - a wheel that runs callbacks
 * @running: the timer whose callback is running. The callback may have freed
 *	it, so this is dereferenced only on behalf of a canceller.
 * @cancellers: threads waiting for that callback
 * @engine: the wheel, whose lock guards these and the timers
 */
struct ktwheel {
	struct ktwheel_timer *running;
	struct list_head cancellers;
	struct ktwheel_engine engine;
};

static void schedule_next(struct ktwheel_engine *engine)
{
	const struct ktwheel_wheel *wheel = &engine->wheel;

	ktwheel_engine_schedule(engine, wheel->stats.ready ? wheel->clock :
							     wheel->next);
}

/* Cancels here, so that a timer which re-arms itself cannot outrun them. */
static void release_cancellers(struct ktwheel *wheel)
{
	struct canceller *canceller, *next;
	bool rearmed;

	rearmed = ktwheel_wheel_cancel(&wheel->engine.wheel,
				       &wheel->running->node);
	list_for_each_entry_safe(canceller, next, &wheel->cancellers, link) {
		canceller->was_pending |= rearmed;
		rearmed = false;
		list_del(&canceller->link);
		complete(&canceller->finished);
	}
}

static void run_callbacks(struct ktwheel *wheel, u64 now)
	__must_hold(&wheel->engine.lock)
{
	struct ktwheel_engine *engine = &wheel->engine;
	const struct ktwheel_clock *clock = engine->clock;
	unsigned int budget = engine->budget;

	while (budget-- && !engine->stopped && engine->clock == clock) {
		struct ktwheel_expiry expiry;
		struct ktwheel_timer *timer;
		struct ktwheel_node *node;
		ktwheel_callback *callback;

		node = ktwheel_wheel_first_ready(&engine->wheel, now);
		if (!node)
			break;
		timer = container_of(node, struct ktwheel_timer, node);
		callback = timer->callback;
		expiry = ktwheel_node_expiry(node, now);
		ktwheel_wheel_deliver(&engine->wheel, expiry.deadline_ns);
		wheel->running = timer;

		raw_spin_unlock_irq(&engine->lock);
		callback(timer, &expiry);
		raw_spin_lock_irq(&engine->lock);

		if (unlikely(!list_empty(&wheel->cancellers)))
			release_cancellers(wheel);
		wheel->running = NULL;
	}
}

static enum hrtimer_restart run_wheel(struct hrtimer *hrtimer)
{
	struct ktwheel_engine *engine = ktwheel_engine_of(hrtimer);

	raw_spin_lock_irq(&engine->lock);
	if (ktwheel_engine_enter(engine)) {
		u64 now = ktwheel_engine_read(engine), end;

		ktwheel_engine_pass(engine, now, engine->budget,
				    ktwheel_wheel_visit_plain);
		run_callbacks(container_of(engine, struct ktwheel, engine),
			      now);
		end = ktwheel_engine_read(engine);
		ktwheel_engine_leave(engine, end, end - now, 0);
		schedule_next(engine);
	}
	raw_spin_unlock_irq(&engine->lock);
	return HRTIMER_NORESTART;
}

struct ktwheel *ktwheel_create(const struct ktwheel_config *config)
{
	struct ktwheel *wheel = kvzalloc(sizeof(*wheel), GFP_KERNEL);
	int err;

	if (!wheel)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&wheel->cancellers);
	ktwheel_engine_init(&wheel->engine, false, run_wheel);

	err = config ? ktwheel_configure(wheel, config) : 0;
	if (err) {
		ktwheel_destroy(wheel);
		return ERR_PTR(err);
	}
	return wheel;
}
EXPORT_SYMBOL_GPL(ktwheel_create);

void ktwheel_destroy(struct ktwheel *wheel)
{
	if (!wheel)
		return;
	ktwheel_engine_stop(&wheel->engine);
	kvfree(wheel);
}
EXPORT_SYMBOL_GPL(ktwheel_destroy);

int ktwheel_configure(struct ktwheel *wheel,
		      const struct ktwheel_config *config)
{
	unsigned long flags;
	int err;

	if (config->set & KTWHEEL_SET_CAPACITY)
		return -EINVAL;
	raw_spin_lock_irqsave(&wheel->engine.lock, flags);
	err = ktwheel_engine_configure(&wheel->engine, config);
	raw_spin_unlock_irqrestore(&wheel->engine.lock, flags);
	return err;
}
EXPORT_SYMBOL_GPL(ktwheel_configure);

u64 ktwheel_now(const struct ktwheel *wheel)
{
	return ktwheel_engine_now(&wheel->engine);
}
EXPORT_SYMBOL_GPL(ktwheel_now);

void ktwheel_get_stats(struct ktwheel *wheel, struct ktwheel_stats *stats)
{
	unsigned long flags;

	raw_spin_lock_irqsave(&wheel->engine.lock, flags);
	*stats = wheel->engine.wheel.stats;
	raw_spin_unlock_irqrestore(&wheel->engine.lock, flags);
	stats->bytes = roundup_pow_of_two(sizeof(*wheel));
}
EXPORT_SYMBOL_GPL(ktwheel_get_stats);

void ktwheel_timer_init(struct ktwheel_timer *timer, struct ktwheel *wheel,
			unsigned int flags, ktwheel_callback *callback)
{
	WARN_ON_ONCE(flags & ~KTWHEEL_ARM_EXACT);
	*timer = (struct ktwheel_timer){
		.wheel = wheel,
		.callback = callback,
		.flags = flags,
	};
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
	struct ktwheel_engine *engine = &timer->wheel->engine;
	struct ktwheel_wheel *wheel = &engine->wheel;
	int ret = -ESHUTDOWN;
	unsigned long flags;

	raw_spin_lock_irqsave(&engine->lock, flags);
	if (likely(!timer->shut_down)) {
		u64 now =
			ktwheel_engine_now_for(engine, relative ? 0 : deadline);

		if (relative)
			deadline = ktwheel_add_time(now, deadline);
		ktwheel_node_set(&timer->node, 0, period);
		timer->node.grain =
			ktwheel_grain(wheel->shift,
				      timer->flags & KTWHEEL_ARM_EXACT,
				      READ_ONCE(timer->slack_ns));
		ret = ktwheel_wheel_arm(wheel, &timer->node, deadline, now);
		schedule_next(engine);
	}
	raw_spin_unlock_irqrestore(&engine->lock, flags);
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

static bool cancel_locked(struct ktwheel_timer *timer)
{
	struct ktwheel_engine *engine = &timer->wheel->engine;
	bool was_pending = ktwheel_wheel_cancel(&engine->wheel, &timer->node);

	schedule_next(engine);
	return was_pending;
}

bool ktwheel_cancel(struct ktwheel_timer *timer)
{
	raw_spinlock_t *lock = &timer->wheel->engine.lock;
	unsigned long flags;
	bool was_pending;

	raw_spin_lock_irqsave(lock, flags);
	was_pending = cancel_locked(timer);
	raw_spin_unlock_irqrestore(lock, flags);
	return was_pending;
}
EXPORT_SYMBOL_GPL(ktwheel_cancel);

/* Sleeps rather than spins: on PREEMPT_RT the caller may preempt the callback. */
static bool cancel_and_wait(struct ktwheel_timer *timer, bool shut_down)
{
	struct ktwheel *wheel = timer->wheel;
	struct canceller canceller;
	bool running;

	might_sleep();
	init_completion(&canceller.finished);

	raw_spin_lock_irq(&wheel->engine.lock);
	timer->shut_down |= shut_down;
	canceller.was_pending = cancel_locked(timer);
	running = wheel->running == timer;
	if (running)
		list_add_tail(&canceller.link, &wheel->cancellers);
	raw_spin_unlock_irq(&wheel->engine.lock);

	if (running)
		wait_for_completion(&canceller.finished);
	return canceller.was_pending;
}

bool ktwheel_cancel_sync(struct ktwheel_timer *timer)
{
	return cancel_and_wait(timer, false);
}
EXPORT_SYMBOL_GPL(ktwheel_cancel_sync);

bool ktwheel_shutdown(struct ktwheel_timer *timer)
{
	return cancel_and_wait(timer, true);
}
EXPORT_SYMBOL_GPL(ktwheel_shutdown);

bool ktwheel_pending(const struct ktwheel_timer *timer)
{
	/* Moving or repeating a timer never passes through the idle state. */
	return READ_ONCE(timer->node.state) != KTWHEEL_NODE_IDLE;
}
EXPORT_SYMBOL_GPL(ktwheel_pending);
