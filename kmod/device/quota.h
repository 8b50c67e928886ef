/* SPDX-License-Identifier: GPL-2.0-only */
/* What one user's wheels may take: their number, memory and interrupt time. */
#ifndef _KTWHEEL_QUOTA_H
#define _KTWHEEL_QUOTA_H

#include <linux/gfp.h>
#include <linux/ktwheel.h>

/* Memory is charged to the cgroup. At its limit the call fails and kills nobody. */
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
 * Whether the caller's cgroup could hold this much more if it were empty. An attempt
 * that cannot succeed would hold the cgroup at its limit for a while, and a page
 * fault of another task in it would then call the out-of-memory killer.
 */
bool ktwheel_quota_could_fit(size_t bytes);

void ktwheel_quota_describe(const struct ktwheel_quota *quota,
			    struct ktwheel_info *info);

struct ktwheel_ration __percpu *
ktwheel_quota_rations(const struct ktwheel_quota *quota);

#endif /* _KTWHEEL_QUOTA_H */
