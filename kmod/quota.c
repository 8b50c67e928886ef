// SPDX-License-Identifier: GPL-2.0-only
/*
 * Interrupt time is rationed per user and CPU, so that a thousand wheels get no
 * more of it than one. Each run of an hrtimer books twice its cost on a
 * calendar, and that wheel's next run waits until the calendar is nearly free.
 * Only the CPU's own hrtimer callbacks touch its calendar, so it needs no lock.
 */
#include <linux/atomic.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "params.h"
#include "quota.h"

/*
 * What an interrupt costs outside its callback, which cannot be measured. On
 * PREEMPT_RT that includes switching to the softirq thread and back.
 */
#define INTERRUPT_OVERHEAD_NS (IS_ENABLED(CONFIG_PREEMPT_RT) ? 8000 : 3000)
/* How far ahead a user may book before being made to wait. */
#define BURST_NS 200000

struct ktwheel_quota {
	struct hlist_node link; /* under quotas_lock */
	kuid_t uid;
	unsigned int wheels; /* written under quotas_lock; its reference count */
	atomic_long_t bytes;
	u64 __percpu *booked_until;
};

static DEFINE_MUTEX(quotas_lock);
static DEFINE_HASHTABLE(quotas, 6);

static struct ktwheel_quota *find_or_create(kuid_t uid)
{
	struct ktwheel_quota *quota;

	hash_for_each_possible(quotas, quota, link, __kuid_val(uid))
		if (uid_eq(quota->uid, uid))
			return quota;

	quota = kzalloc(sizeof(*quota), KTWHEEL_GFP);
	if (!quota)
		return NULL;
	quota->booked_until = alloc_percpu_gfp(u64, GFP_KERNEL);
	if (!quota->booked_until) {
		kfree(quota);
		return NULL;
	}
	quota->uid = uid;
	hash_add(quotas, &quota->link, __kuid_val(uid));
	return quota;
}

struct ktwheel_quota *ktwheel_quota_get(void)
{
	struct ktwheel_quota *quota;

	mutex_lock(&quotas_lock);
	quota = find_or_create(current_uid());
	if (!quota)
		quota = ERR_PTR(-ENOMEM);
	else if (quota->wheels >= READ_ONCE(ktwheel_param_max_user_wheels))
		quota = ERR_PTR(-EDQUOT);
	else
		WRITE_ONCE(quota->wheels, quota->wheels + 1);
	mutex_unlock(&quotas_lock);
	return quota;
}

void ktwheel_quota_put(struct ktwheel_quota *quota)
{
	mutex_lock(&quotas_lock);
	WRITE_ONCE(quota->wheels, quota->wheels - 1);
	if (!quota->wheels) {
		WARN_ON_ONCE(atomic_long_read(&quota->bytes));
		hash_del(&quota->link);
		free_percpu(quota->booked_until);
		kfree(quota);
	}
	mutex_unlock(&quotas_lock);
}

static u64 max_bytes(void)
{
	return (u64)READ_ONCE(ktwheel_param_max_user_mib) << 20;
}

int ktwheel_quota_charge(struct ktwheel_quota *quota, size_t bytes)
{
	long used = atomic_long_read(&quota->bytes);

	do {
		if (used + bytes > max_bytes())
			return -EDQUOT;
	} while (!atomic_long_try_cmpxchg(&quota->bytes, &used, used + bytes));
	return 0;
}

void ktwheel_quota_uncharge(struct ktwheel_quota *quota, size_t bytes)
{
	atomic_long_sub(bytes, &quota->bytes);
}

void ktwheel_quota_describe(const struct ktwheel_quota *quota,
			    struct ktwheel_info *info)
{
	info->max_user_wheels = READ_ONCE(ktwheel_param_max_user_wheels);
	info->user_wheels = READ_ONCE(quota->wheels);
	info->max_user_bytes = max_bytes();
	info->user_bytes = atomic_long_read(&quota->bytes);
}

u64 ktwheel_quota_spend(struct ktwheel_quota *quota, u64 ns)
{
	u64 *booked_until = this_cpu_ptr(quota->booked_until);
	u64 now = ktime_get_ns();

	*booked_until =
		max(*booked_until, now - ns) + 2 * (ns + INTERRUPT_OVERHEAD_NS);
	return *booked_until - min(*booked_until, now + BURST_NS);
}

bool ktwheel_quota_overdrawn(struct ktwheel_quota *quota)
{
	return this_cpu_read(*quota->booked_until) > ktime_get_ns() + BURST_NS;
}
