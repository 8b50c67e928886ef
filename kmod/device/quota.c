// SPDX-License-Identifier: GPL-2.0-only
#include <linux/atomic.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/memcontrol.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "engine/ration.h"
#include "params.h"
#include "quota.h"

struct ktwheel_quota {
	struct hlist_node link; /* under quotas_lock */
	kuid_t uid;
	unsigned int wheels; /* the reference count; written under quotas_lock */
	atomic_long_t bytes;
	struct ktwheel_ration __percpu *rations;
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
	quota->rations = ktwheel_rations_create();
	if (!quota->rations) {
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
		ktwheel_rations_destroy(quota->rations);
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

bool ktwheel_quota_could_fit(size_t bytes)
{
	bool fits = true;
#ifdef CONFIG_MEMCG
	struct mem_cgroup *memcg;

	rcu_read_lock();
	for (memcg = mem_cgroup_from_task(current); memcg && fits;
	     memcg = parent_mem_cgroup(memcg))
		fits = PFN_UP(bytes) <= READ_ONCE(memcg->memory.max);
	rcu_read_unlock();
#endif
	return fits;
}

void ktwheel_quota_describe(const struct ktwheel_quota *quota,
			    struct ktwheel_info *info)
{
	info->max_user_wheels = READ_ONCE(ktwheel_param_max_user_wheels);
	info->user_wheels = READ_ONCE(quota->wheels);
	info->max_user_bytes = max_bytes();
	info->user_bytes = atomic_long_read(&quota->bytes);
}

struct ktwheel_ration __percpu *
ktwheel_quota_rations(const struct ktwheel_quota *quota)
{
	return quota->rations;
}
