// SPDX-License-Identifier: GPL-2.0-only
/*
 * Interrupt time is rationed per user and CPU, so that a thousand wheels get no
 * more of it than one. Each run of an hrtimer adds twice its cost to a debt,
 * which passing time pays off. While that is too large, wheels queue. Only the
 * CPU's own hrtimer callbacks touch its ration, so that needs no lock.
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
/* The debt at which a wheel has to queue. */
#define BURST_NS 200000
/* That for one that has waited; were it the same, a busy wheel could starve it. */
#define MAX_DEBT_NS 2000000

struct ration {
	u64 paid_at; /* when the debt will be gone */
	u64 queue_ends;
	u64 queue_only_until;
};

struct ktwheel_quota {
	struct hlist_node link; /* under quotas_lock */
	kuid_t uid;
	unsigned int wheels; /* written under quotas_lock; its reference count */
	atomic_long_t bytes;
	struct ration __percpu *ration;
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
	quota->ration = alloc_percpu(struct ration);
	if (!quota->ration) {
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
		free_percpu(quota->ration);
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

/* Returns by how much the debt exceeds a burst. */
static u64 charge(struct ration *ration, u64 now, u64 ns)
{
	ration->paid_at = max(ration->paid_at, now - ns) +
			  2 * (ns + INTERRUPT_OVERHEAD_NS);
	return ration->paid_at - min(ration->paid_at, now + BURST_NS);
}

static bool may_run(const struct ration *ration, u64 now,
		    enum ktwheel_standing standing)
{
	u64 limit = standing == KTWHEEL_IN_CREDIT ? BURST_NS : MAX_DEBT_NS;

	if (standing != KTWHEEL_QUEUED && now < ration->queue_only_until)
		return false;
	return ration->paid_at <= now + limit;
}

u64 ktwheel_quota_admit(struct ktwheel_quota *quota, u64 ns,
			enum ktwheel_standing *standing)
{
	struct ration *ration = this_cpu_ptr(quota->ration);
	u64 now = ktime_get_ns(), turn;

	if (may_run(ration, now, *standing))
		return 0;
	turn = max3(now + charge(ration, now, 0), ration->queue_ends, now + 1);
	/* A wheel that queues takes two interrupts for its pass. */
	ration->queue_ends = turn + 2 * (ns + 2 * INTERRUPT_OVERHEAD_NS);
	/* Others took its turn, so none may pass the queue until the next. */
	if (*standing == KTWHEEL_QUEUED)
		ration->queue_only_until = ration->queue_ends;
	*standing = KTWHEEL_QUEUED;
	return turn - now;
}

u64 ktwheel_quota_spend(struct ktwheel_quota *quota, u64 ns,
			enum ktwheel_standing *standing)
{
	u64 pause = charge(this_cpu_ptr(quota->ration), ktime_get_ns(), ns);

	*standing = pause ? KTWHEEL_PAUSED : KTWHEEL_IN_CREDIT;
	return pause;
}
