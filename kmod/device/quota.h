/* SPDX-License-Identifier: GPL-2.0-only */
/* What one user's wheels may take: their number, memory and interrupt time. */
#ifndef _KTWHEEL_QUOTA_H
#define _KTWHEEL_QUOTA_H

#include <linux/gfp.h>
#include <linux/ktwheel.h>

/* Charged to the cgroup; at its limit the call fails and nobody is killed. */
#define KTWHEEL_GFP \
	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct ktwheel_quota;

/* What followed the last run of a wheel's hrtimer. */
enum ktwheel_standing {
	KTWHEEL_IN_CREDIT, /* no wait */
	KTWHEEL_PAUSED, /* a wait, to pay for its pass */
	KTWHEEL_QUEUED, /* a wait, in place of its pass */
};

/* Counts one more wheel against the calling user. Returns an ERR_PTR() if not. */
struct ktwheel_quota *ktwheel_quota_get(void);
void ktwheel_quota_put(struct ktwheel_quota *quota);

/* Returns 0 or -EDQUOT. */
int ktwheel_quota_charge(struct ktwheel_quota *quota, size_t bytes);
void ktwheel_quota_uncharge(struct ktwheel_quota *quota, size_t bytes);

void ktwheel_quota_describe(const struct ktwheel_quota *quota,
			    struct ktwheel_info *info);

/*
 * These two are for hrtimer callbacks, and keep the wheel's @standing. The first
 * returns 0 if a pass of about @ns may run on this CPU now, or else how long the
 * wheel must queue.
 */
u64 ktwheel_quota_admit(struct ktwheel_quota *quota, u64 ns,
			enum ktwheel_standing *standing);

/* Charges a pass that took @ns. Returns how long to wait before the next. */
u64 ktwheel_quota_spend(struct ktwheel_quota *quota, u64 ns,
			enum ktwheel_standing *standing);

#endif /* _KTWHEEL_QUOTA_H */
