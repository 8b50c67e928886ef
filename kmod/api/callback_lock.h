/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * On PREEMPT_RT any real-time task can preempt a callback in the softirq thread. That
 * thread therefore holds a callback lock. Whoever waits for the callback takes the
 * lock too, and so lends the callback its priority.
 *
 * The next callback does not take a lock that a waiter still has a reference to; the
 * wheel gets a new one. So no waiter can be kept by a later callback, and a waiter that
 * cannot get its CPU does not hold up the wheel.
 */
#ifndef _KTWHEEL_CALLBACK_LOCK_H
#define _KTWHEEL_CALLBACK_LOCK_H

#include <linux/refcount.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

static __always_inline bool ktwheel_callbacks_preemptible(bool hardirq)
{
	return IS_ENABLED(CONFIG_PREEMPT_RT) && !hardirq;
}

struct ktwheel_callback_lock {
	spinlock_t lock;
	refcount_t users;
};

static inline struct ktwheel_callback_lock *
ktwheel_callback_lock_create(gfp_t gfp)
{
	struct ktwheel_callback_lock *lock = kmalloc(sizeof(*lock), gfp);

	if (lock) {
		spin_lock_init(&lock->lock);
		refcount_set(&lock->users, 1);
	}
	return lock;
}

/* Getting, putting and awaiting do nothing for NULL. */
static inline struct ktwheel_callback_lock *
ktwheel_callback_lock_get(struct ktwheel_callback_lock *lock)
{
	if (lock)
		refcount_inc(&lock->users);
	return lock;
}

static inline void ktwheel_callback_lock_put(struct ktwheel_callback_lock *lock)
{
	if (lock && refcount_dec_and_test(&lock->users))
		kfree(lock);
}

/* Replaces the lock if a waiter still has it. Returns false if there is no memory. */
static inline bool
ktwheel_callback_lock_renew(struct ktwheel_callback_lock **lock)
{
	struct ktwheel_callback_lock *fresh;

	if (likely(refcount_read(&(*lock)->users) == 1))
		return true;
	fresh = ktwheel_callback_lock_create(GFP_ATOMIC | __GFP_NOWARN);
	if (!fresh)
		return false;
	ktwheel_callback_lock_put(*lock);
	*lock = fresh;
	return true;
}

/* Waits until the lock is free, and puts the caller's reference. */
static inline void
ktwheel_callback_lock_await(struct ktwheel_callback_lock *lock)
{
	if (!lock)
		return;
	/*
	 * The caller may be a callback that holds another wheel's lock. It leaves
	 * softirqs enabled, because disabling them would wait for the whole softirq.
	 */
	spin_lock_nested(&lock->lock, SINGLE_DEPTH_NESTING);
	spin_unlock(&lock->lock);
	ktwheel_callback_lock_put(lock);
}

#endif /* _KTWHEEL_CALLBACK_LOCK_H */
