// SPDX-License-Identifier: GPL-2.0-only
/*
 * Interrupt time is rationed per user and CPU, so that a thousand wheels get no
 * more of it than one. Each run of an hrtimer adds twice its cost to a debt,
 * which passing time pays off. While the debt is too large, wheels wait in a
 * queue with their own hrtimers stopped, and are served in order of arrival.
 */
#include <linux/spinlock.h>

#include "compat.h"
#include "engine.h"
#include "ration.h"

/*
 * What an interrupt costs outside its callback, which cannot be measured. On
 * PREEMPT_RT that includes switching to the softirq thread and back.
 */
#define INTERRUPT_OVERHEAD_NS (IS_ENABLED(CONFIG_PREEMPT_RT) ? 8000 : 3000)

/*
 * The ration's own hrtimer waits until the debt is this far below the limit. Until
 * then, other wheels' interrupts serve the queue as they come. Extra interrupts
 * would add to the debt, and could keep a user in it after the load has fallen.
 */
#define SERVICE_MARGIN_NS (IS_ENABLED(CONFIG_PREEMPT_RT) ? 600000 : 100000)

/*
 * An interrupt that has served the queue for this long takes no further wheel. On
 * PREEMPT_RT this runs in a thread that can be preempted, so it may go on for longer.
 */
#define MAX_SERVICE_NS \
	(IS_ENABLED(CONFIG_PREEMPT_RT) ? KTWHEEL_MAX_DEBT_NS : 12000)

/**
 * struct ktwheel_ration - one user's account on one CPU
 * @paid_at: when the debt will be gone. Only this CPU's hrtimer callbacks use
 *	it, so it needs no lock. If the CPU goes offline and @timer moves, a race
 *	can lose a charge, which is harmless.
 * @last_end: when the last run ended. It needs no lock for the same reason.
 * @run_lock: on PREEMPT_RT, held while there is a @running, so that a thread which
 *	waits for it lends its priority. It nests outside a wheel's lock.
 * @lock: guards the fields below. It nests inside a wheel's lock.
 * @queue: claims that wait
 * @running: the claim whose run() is being called
 * @awaited: a thread is waiting for that call to end
 * @timer: serves the queue
 */
struct ktwheel_ration {
	u64 paid_at;
	u64 last_end;
	spinlock_t run_lock;
	raw_spinlock_t lock;
	struct list_head queue;
	struct ktwheel_claim *running;
	bool awaited;
	struct hrtimer timer;
};

u64 ktwheel_ration_charge(struct ktwheel_ration *ration, u64 start, u64 end,
			  u64 cost)
{
	u64 paid_at;

	/* Runs that share an interrupt cost only the time between them. */
	cost += min_t(u64, start - READ_ONCE(ration->last_end),
		      INTERRUPT_OVERHEAD_NS);
	paid_at = max(READ_ONCE(ration->paid_at), end - cost) + 2 * cost;
	WRITE_ONCE(ration->last_end, end);
	WRITE_ONCE(ration->paid_at, paid_at);
	return paid_at - end;
}

static bool debt_allows_pass(const struct ktwheel_ration *ration, u64 now)
{
	return READ_ONCE(ration->paid_at) <= now + KTWHEEL_MAX_DEBT_NS;
}

static void schedule_service(struct ktwheel_ration *ration, u64 now)
{
	s64 when = READ_ONCE(ration->paid_at) - KTWHEEL_MAX_DEBT_NS +
		   SERVICE_MARGIN_NS;

	lockdep_assert_held(&ration->lock);
	hrtimer_start(&ration->timer,
		      max_t(s64, when, now + KTWHEEL_MIN_GAP_NS),
		      HRTIMER_MODE_ABS_PINNED);
}

static inline void lock_runs(struct ktwheel_ration *ration)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		spin_lock(&ration->run_lock);
}

static inline void unlock_runs(struct ktwheel_ration *ration)
{
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		spin_unlock(&ration->run_lock);
}

void ktwheel_ration_serve(struct ktwheel_ration *ration)
{
	u64 start = ktime_get_ns(), now = start;
	unsigned long flags;

	lock_runs(ration);
	raw_spin_lock_irqsave(&ration->lock, flags);
	while (!list_empty(&ration->queue) && !ration->running &&
	       debt_allows_pass(ration, now) && now - start < MAX_SERVICE_NS) {
		struct ktwheel_claim *claim =
			list_first_entry(&ration->queue, struct ktwheel_claim,
					 link);

		list_del_init(&claim->link);
		ration->running = claim;
		raw_spin_unlock_irqrestore(&ration->lock, flags);
		claim->run(claim);
		raw_spin_lock_irqsave(&ration->lock, flags);
		ration->running = NULL;
		if (IS_ENABLED(CONFIG_PREEMPT_RT) && ration->awaited) {
			ration->awaited = false;
			raw_spin_unlock_irqrestore(&ration->lock, flags);
			unlock_runs(ration);
			lock_runs(ration);
			raw_spin_lock_irqsave(&ration->lock, flags);
		}
		now = ktime_get_ns();
	}
	if (list_empty(&ration->queue))
		hrtimer_try_to_cancel(&ration->timer);
	else if (now != start || !hrtimer_is_queued(&ration->timer))
		schedule_service(ration, now);
	raw_spin_unlock_irqrestore(&ration->lock, flags);
	unlock_runs(ration);
}

static enum hrtimer_restart serve_queue(struct hrtimer *timer)
{
	ktwheel_ration_serve(container_of(timer, struct ktwheel_ration, timer));
	return HRTIMER_NORESTART;
}

struct ktwheel_ration *ktwheel_ration_admit(struct ktwheel_claim *claim,
					    u64 now)
{
	struct ktwheel_ration *ration = this_cpu_ptr(claim->rations);

	if (likely(list_empty(&ration->queue) && debt_allows_pass(ration, now)))
		return ration;

	raw_spin_lock(&ration->lock);
	list_add_tail(&claim->link, &ration->queue);
	claim->queue = ration;
	raw_spin_unlock(&ration->lock);
	/* Even without a pass, the interrupt itself has a cost. */
	ktwheel_ration_charge(ration, now, now, 0);
	return NULL;
}

void ktwheel_ration_withdraw(struct ktwheel_claim *claim)
{
	struct ktwheel_ration *ration = claim->queue;

	if (!ration)
		return;
	raw_spin_lock_irq(&ration->lock);
	list_del_init(&claim->link);
	/* Without PREEMPT_RT, this spins for an interrupt on another CPU. */
	while (ration->running == claim) {
		ration->awaited = true;
		raw_spin_unlock_irq(&ration->lock);
		lock_runs(ration);
		unlock_runs(ration);
		cpu_relax();
		raw_spin_lock_irq(&ration->lock);
	}
	raw_spin_unlock_irq(&ration->lock);
}

struct ktwheel_ration __percpu *ktwheel_rations_create(void)
{
	struct ktwheel_ration __percpu *rations;
	unsigned int cpu;

	rations = alloc_percpu(struct ktwheel_ration);
	if (!rations)
		return NULL;
	for_each_possible_cpu(cpu) {
		struct ktwheel_ration *ration = per_cpu_ptr(rations, cpu);

		spin_lock_init(&ration->run_lock);
		raw_spin_lock_init(&ration->lock);
		INIT_LIST_HEAD(&ration->queue);
		hrtimer_setup(&ration->timer, serve_queue, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS_PINNED);
	}
	return rations;
}

void ktwheel_rations_destroy(struct ktwheel_ration __percpu *rations)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu_ptr(rations, cpu)->timer);
	free_percpu(rations);
}
