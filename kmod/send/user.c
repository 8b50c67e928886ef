// SPDX-License-Identifier: GPL-2.0-only
/*
 * A user's share is half of each CPU. Each callback adds twice its cost to a debt, which passing
 * time pays off. While the debt is too large, datagrams are left to their processes.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/moduleparam.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/slab.h>

#include "user.h"

/* This is enough for some tens of thousands of datagrams that have the same deadline. */
#define MAX_DEBT_NS (200 * NSEC_PER_MSEC)

/* What an interrupt costs outside the callbacks, which cannot be measured. */
#define INTERRUPT_OVERHEAD_NS 3000

/* A callback that seems to take longer may have been preempted, or its virtual machine may. */
#define LONG_CALLBACK_NS NSEC_PER_MSEC

/* Each object is charged this much more, for its entry in an xarray. */
#define INDEX_BYTES 16

static unsigned int max_user_mib = 1024;
module_param(max_user_mib, uint, 0644);
MODULE_PARM_DESC(max_user_mib,
		 "MiB of kernel memory for one user's datagrams (default 1024)");

static unsigned int max_user_sockets = 65536;
module_param(max_user_sockets, uint, 0644);
MODULE_PARM_DESC(max_user_sockets,
		 "sockets that one user may send from (default 65536)");

/**
 * struct share - one user's account on one CPU, which only that CPU's softirqs change
 * @paid_at: when the debt will be gone
 * @last_end: when the last callback ended
 * @last_long_end: when the last long one did
 */
struct share {
	u64 paid_at;
	u64 last_end;
	u64 last_long_end;
};

/**
 * struct send_user - what one user has taken
 * @link: in the table of users; under users_lock
 * @files: the number of references; under users_lock. An account with none stays until it has no
 *	debt, so that closing and opening again gains nothing.
 * @uid: the user; constant
 * @bytes: kernel memory
 * @sockets: sockets that the module keeps open
 * @shares: time in softirqs
 */
struct send_user {
	struct hlist_node link;
	unsigned long files;
	kuid_t uid;
	atomic_long_t bytes;
	atomic_long_t sockets;
	struct share __percpu *shares;
};

static DEFINE_MUTEX(users_lock);
static DEFINE_HASHTABLE(users, 6);

static struct send_user *find_or_create(kuid_t uid)
{
	struct send_user *user;

	hash_for_each_possible(users, user, link, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			return user;

	user = kzalloc(sizeof(*user), SEND_GFP);
	if (!user)
		return NULL;
	user->shares = alloc_percpu_gfp(struct share, SEND_GFP);
	if (!user->shares) {
		kfree(user);
		return NULL;
	}
	user->uid = uid;
	hash_add(users, &user->link, __kuid_val(uid));
	return user;
}

struct send_user *send_user_get(void)
{
	struct send_user *user;

	mutex_lock(&users_lock);
	user = find_or_create(current_uid());
	if (user)
		user->files++;
	mutex_unlock(&users_lock);
	return user ?: ERR_PTR(-ENOMEM);
}

static bool is_in_debt(const struct send_user *user, u64 now)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu_ptr(user->shares, cpu)->paid_at > now)
			return true;
	return false;
}

static void free_unused(u64 now)
{
	struct hlist_node *next;
	struct send_user *user;
	unsigned int bucket;

	hash_for_each_safe(users, bucket, next, user, link) {
		if (user->files || is_in_debt(user, now))
			continue;
		WARN_ON_ONCE(atomic_long_read(&user->bytes) ||
			     atomic_long_read(&user->sockets));
		hash_del(&user->link);
		free_percpu(user->shares);
		kfree(user);
	}
}

void send_user_put(struct send_user *user)
{
	mutex_lock(&users_lock);
	if (!--user->files)
		free_unused(ktime_get_ns());
	mutex_unlock(&users_lock);
}

void send_users_exit(void)
{
	free_unused(U64_MAX);
}

static int take(atomic_long_t *total, long amount, long cap)
{
	long used = atomic_long_read(total);

	do {
		if (used + amount > cap)
			return -EDQUOT;
	} while (!atomic_long_try_cmpxchg(total, &used, used + amount));
	return 0;
}

int send_user_charge(struct send_user *user, size_t bytes)
{
	return take(&user->bytes, bytes, (long)READ_ONCE(max_user_mib) << 20);
}

void send_user_uncharge(struct send_user *user, size_t bytes)
{
	atomic_long_sub(bytes, &user->bytes);
}

int send_user_add_socket(struct send_user *user)
{
	return take(&user->sockets, 1, READ_ONCE(max_user_sockets));
}

void send_user_remove_socket(struct send_user *user)
{
	atomic_long_dec(&user->sockets);
}

static size_t footprint(size_t bytes)
{
	return kmalloc_size_roundup(bytes) + INDEX_BYTES;
}

void *send_user_alloc(struct send_user *user, size_t bytes)
{
	int err = send_user_charge(user, footprint(bytes));
	void *memory;

	if (err)
		return ERR_PTR(err);
	memory = kzalloc(bytes, SEND_GFP);
	if (!memory)
		send_user_uncharge(user, footprint(bytes));
	return memory ?: ERR_PTR(-ENOMEM);
}

void send_user_free(struct send_user *user, const void *memory, size_t bytes)
{
	kfree(memory);
	send_user_uncharge(user, footprint(bytes));
}

u64 send_user_bytes(const struct send_user *user)
{
	return atomic_long_read(&user->bytes);
}

bool send_user_over_share(const struct send_user *user, u64 now)
{
	return this_cpu_read(user->shares->paid_at) > now + MAX_DEBT_NS;
}

/* What to charge for a long callback. One that comes alone is taken to have been held up. */
static u64 cost_of_long(struct share *share, struct send_start start, u64 end)
{
	bool alone = start.time - share->last_long_end > NSEC_PER_SEC;
	u64 cost = end - start.time;

	share->last_long_end = end;
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		cost = min(cost, READ_ONCE(current->se.sum_exec_runtime) -
					 start.runtime);
	return alone ? LONG_CALLBACK_NS : max_t(u64, cost, LONG_CALLBACK_NS);
}

void send_user_charge_time(struct send_user *user, struct send_start start,
			   bool behind)
{
	struct share *share = get_cpu_ptr(user->shares);
	u64 end = ktime_get_ns(), cost = end - start.time;

	if (unlikely(cost > LONG_CALLBACK_NS))
		cost = cost_of_long(share, start, end);
	/* Callbacks that share an interrupt cost only the time between them. */
	cost += min_t(u64, start.time - share->last_end, INTERRUPT_OVERHEAD_NS);
	/* A wheel limits itself to half of a CPU, so its overload alone would never show here. */
	if (behind)
		cost *= 2;
	WRITE_ONCE(share->paid_at, max(share->paid_at, start.time) + 2 * cost);
	share->last_end = end;
	put_cpu_ptr(user->shares);
}
