/* SPDX-License-Identifier: GPL-2.0-only */
/* What one user may take: kernel memory, sockets, and time in softirqs. */
#ifndef _KTWHEEL_SEND_USER_H
#define _KTWHEEL_SEND_USER_H

#include <linux/gfp.h>
#include <linux/ktime.h>
#include <linux/sched.h>

/* Memory is charged to the cgroup too. At its limit the call fails and kills nobody. */
#define SEND_GFP (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

struct send_user;

/* Returns the account of the caller's real user id, or an ERR_PTR(). */
struct send_user *send_user_get(void);
void send_user_put(struct send_user *user);

/* Past a cap, these calls fail with -EDQUOT. */
int send_user_charge(struct send_user *user, size_t bytes);
void send_user_uncharge(struct send_user *user, size_t bytes);
int send_user_add_socket(struct send_user *user);
void send_user_remove_socket(struct send_user *user);

/* Returns zeroed memory that has been charged, or an ERR_PTR(). */
void *send_user_alloc(struct send_user *user, size_t bytes);
void send_user_free(struct send_user *user, const void *memory, size_t bytes);

u64 send_user_bytes(const struct send_user *user);

/* The times from here on are on CLOCK_MONOTONIC, and the calls concern the caller's CPU. */
bool send_user_over_share(const struct send_user *user, u64 now);

/**
 * struct send_start - when a timer's callback began
 * @time: the time
 * @runtime: the CPU time that the current task had used, as the scheduler last noted it
 */
struct send_start {
	u64 time;
	u64 runtime;
};

static inline struct send_start send_start_now(void)
{
	return (struct send_start){ ktime_get_ns(),
				    READ_ONCE(current->se.sum_exec_runtime) };
}

/* Charges a callback that is ending. If its wheel is @behind, that is taken as a sign of overload. */
void send_user_charge_time(struct send_user *user, struct send_start start,
			   bool behind);

/* Frees the accounts that are left, when the module is unloaded. */
void send_users_exit(void);

#endif /* _KTWHEEL_SEND_USER_H */
