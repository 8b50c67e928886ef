/* SPDX-License-Identifier: GPL-2.0-only */
/* The share of each CPU that the hrtimers of one user's wheels may take. */
#ifndef _KTWHEEL_RATION_H
#define _KTWHEEL_RATION_H

#include <linux/list.h>
#include <linux/percpu.h>

/*
 * Wheels have to wait while the debt is above this, so it is also the longest burst
 * of interrupts. On PREEMPT_RT a burst may be longer, because any real-time task
 * preempts it.
 */
#define KTWHEEL_MAX_DEBT_NS (IS_ENABLED(CONFIG_PREEMPT_RT) ? 2000000 : 1000000)

struct ktwheel_ration;

/**
 * struct ktwheel_claim - one wheel's use of its user's ration
 * @rations: the user's rations, one for each CPU
 * @run: makes the pass that had to wait, and charges it. It is called from an
 *	hrtimer, with no lock held.
 * @queue: the ration that it last waited for, or NULL
 * @link: in that ration's queue, under its lock
 */
struct ktwheel_claim {
	struct ktwheel_ration __percpu *rations;
	void (*run)(struct ktwheel_claim *claim);
	struct ktwheel_ration *queue;
	struct list_head link;
};

/* Returns NULL if there is no memory. */
struct ktwheel_ration __percpu *ktwheel_rations_create(void);

/* Every claim on them must have been withdrawn. */
void ktwheel_rations_destroy(struct ktwheel_ration __percpu *rations);

/*
 * The next calls are for hrtimer callbacks. Times are on CLOCK_MONOTONIC.
 *
 * Returns the ration to charge if a pass may run at @now. Otherwise the claim
 * joins a queue, and its run() will be called in turn; the caller must then call
 * ktwheel_ration_serve(). Needs the wheel's lock.
 */
struct ktwheel_ration *ktwheel_ration_admit(struct ktwheel_claim *claim,
					    u64 now);

/* Runs waiting claims as far as the debt allows. Call with no lock held. */
void ktwheel_ration_serve(struct ktwheel_ration *ration);

/*
 * Charges @cost for a run that lasted from @start to @end. Returns how long the
 * debt will take to pay off.
 */
u64 ktwheel_ration_charge(struct ktwheel_ration *ration, u64 start, u64 end,
			  u64 cost);

/* Leaves any queue and waits for run(). The claim must not be admitted again. */
void ktwheel_ration_withdraw(struct ktwheel_claim *claim);

#endif /* _KTWHEEL_RATION_H */
