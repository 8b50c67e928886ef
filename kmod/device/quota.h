/* SPDX-License-Identifier: GPL-2.0-only */
/* What one user's wheels may take: their number, memory and interrupt time. */
#ifndef _KTWHEEL_QUOTA_H
#define _KTWHEEL_QUOTA_H

#include <linux/gfp.h>
#include <linux/ktwheel.h>

/* Charged to the cgroup; at its limit the call fails instead of killing. */
#define KTWHEEL_GFP \
	(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct ktwheel_quota;
struct ktwheel_ration;

/* Counts one more wheel against the calling user. Returns an ERR_PTR() if not. */
struct ktwheel_quota *ktwheel_quota_get(void);
void ktwheel_quota_put(struct ktwheel_quota *quota);

/* Returns 0 or -EDQUOT. */
int ktwheel_quota_charge(struct ktwheel_quota *quota, size_t bytes);
void ktwheel_quota_uncharge(struct ktwheel_quota *quota, size_t bytes);

/*
 * Whether the caller's cgroup could hold this much more if it were empty. Trying
 * in vain would keep it at its limit, where another task's page fault kills.
 */
bool ktwheel_quota_could_fit(size_t bytes);

void ktwheel_quota_describe(const struct ktwheel_quota *quota,
			    struct ktwheel_info *info);

struct ktwheel_ration __percpu *
ktwheel_quota_rations(const struct ktwheel_quota *quota);

#endif /* _KTWHEEL_QUOTA_H */
