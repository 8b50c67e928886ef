/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * ktwheel for other kernel modules.
 *
 * Times are nanoseconds on the wheel's clock. Callbacks run one at a time per
 * wheel, without the wheel's lock. They run in softirq context (a thread on
 * PREEMPT_RT) with interrupts enabled, unless the wheel was created with
 * KTWHEEL_CREATE_HARDIRQ. They run on the CPU that has the wheel's hrtimer. That is the
 * last to have armed the wheel's earliest timer, or a busy one near it if it is idle, so it
 * changes. ktwheel_create_on() fixes it.
 *
 * A timer that is all zero is idle: cancelling it does nothing, and arming it fails.
 *
 * These rules are left to the caller. The first three hold for the kernel's own timers
 * too, and a kernel with lockdep and debug objects reports most breaches of them.
 *
 * - A callback does not sleep. In a hard interrupt on PREEMPT_RT, that leaves it only
 *   raw spinlocks.
 * - Whoever waits for a callback holds no lock that the callback needs.
 * - A timer is not freed, moved or initialised while it is pending or another CPU is
 *   calling with it. ktwheel_cancel_sync() gives the exceptions.
 * - Once its wheel has been destroyed, a timer is only freed or initialised.
 */
#ifndef _KTWHEEL_KERNEL_H
#define _KTWHEEL_KERNEL_H

#include <ktwheel/node.h>
#include <linux/ktwheel.h>
#include <linux/lockdep.h>
#include <linux/types.h>

struct file;
struct ktwheel;
struct ktwheel_timer;

/**
 * typedef ktwheel_callback - what a timer does when it expires
 * @timer: the timer. A one-shot is no longer pending, and may be armed again or
 *	freed. A periodic one is pending for its next period until it is cancelled.
 * @expiry: valid until the callback returns
 */
typedef void ktwheel_callback(struct ktwheel_timer *timer,
			      const struct ktwheel_expiry *expiry);

/* Embed one in your structure and use container_of(). Its fields are private. */
struct ktwheel_timer {
	struct ktwheel_node node;
	u64 latest_ns;
	ktwheel_callback *callback;
	struct ktwheel *wheel;
	u64 slack_ns;
	u16 flags;
	u8 stopped;
#ifdef CONFIG_DEBUG_OBJECTS_TIMERS
	struct list_head tracked;
#endif
#ifdef CONFIG_LOCKDEP
	struct lockdep_map lockdep_map;
#endif
};

/**
 * ktwheel_create() - create a wheel
 * @config: settings as for ktwheel_configure(), or NULL for the defaults
 *
 * Context: Process context; may sleep.
 * Return: the wheel, or an ERR_PTR() of -EINVAL or -ENOMEM.
 */
struct ktwheel *ktwheel_create(const struct ktwheel_config *config);

#define KTWHEEL_CREATE_HARDIRQ (1U << 0)
#define KTWHEEL_CREATE_ACCOUNTED (1U << 1)

/**
 * ktwheel_create_flags() - create a wheel with options that are fixed for its life
 * @config: as for ktwheel_create()
 * @flags: %KTWHEEL_CREATE_HARDIRQ runs callbacks in hard interrupt context,
 *	also on PREEMPT_RT, where no thread can then delay them. Like those of a hard
 *	hrtimer, they run with interrupts off. %KTWHEEL_CREATE_ACCOUNTED charges the wheel's
 *	memory to the caller's cgroup, for a wheel that a process has asked for.
 *
 * Context: Process context; may sleep.
 * Return: as for ktwheel_create().
 */
struct ktwheel *ktwheel_create_flags(const struct ktwheel_config *config,
				     unsigned int flags);

/**
 * ktwheel_create_on() - create a wheel whose interrupts and callbacks are on one CPU
 * @config: as for ktwheel_create()
 * @flags: as for ktwheel_create_flags()
 * @cpu: the CPU. While it is offline, or on its way there or back, another stands in.
 *
 * Timers may be armed from any CPU. If that brings the wheel's next interrupt forward,
 * it sends an interrupt to @cpu.
 *
 * Context: Process context; may sleep.
 * Return: as for ktwheel_create(), with -EINVAL if the machine cannot have @cpu.
 */
struct ktwheel *ktwheel_create_on(const struct ktwheel_config *config,
				  unsigned int flags, unsigned int cpu);

/**
 * ktwheel_destroy() - stop a wheel and free it
 * @wheel: the wheel, NULL or an ERR_PTR()
 *
 * On return no callback is running or will run, so their module may be
 * unloaded, and timers that were pending may be freed. It waits for a callback that
 * has begun, as ktwheel_cancel_sync() does, and drops those that are due after it.
 *
 * Context: Process context; may sleep. In a callback or another interrupt it warns
 * and only stops the wheel, which a later call can free.
 */
void ktwheel_destroy(struct ktwheel *wheel);

/**
 * ktwheel_configure() - change a wheel's clock, tick or pass budget
 * @wheel: the wheel
 * @config: as for the device, but a wheel in the kernel has no capacity
 *
 * Context: Any context but NMI.
 * Return: 0, -EINVAL, or -EBUSY if it sets the clock or the tick while a timer
 *	is pending.
 */
int ktwheel_configure(struct ktwheel *wheel,
		      const struct ktwheel_config *config);

/**
 * ktwheel_now() - read a wheel's clock
 * @wheel: the wheel
 *
 * Context: Any context but NMI.
 * Return: the current time.
 */
u64 ktwheel_now(const struct ktwheel *wheel);

/**
 * ktwheel_next_expiry() - find how long a wheel will run no callback
 * @wheel: the wheel
 *
 * Context: Any context but NMI.
 * Return: a time before which none of the pending timers expires, or %KTWHEEL_NEVER. It may be
 * earlier than necessary, and has passed while a callback is running or about to.
 */
u64 ktwheel_next_expiry(struct ktwheel *wheel);

/**
 * ktwheel_get_stats() - read a wheel's counters
 * @wheel: the wheel
 * @stats: where to store them
 *
 * Context: Any context but NMI.
 */
void ktwheel_get_stats(struct ktwheel *wheel, struct ktwheel_stats *stats);

/**
 * ktwheel_timer_init() - prepare a timer
 * @timer: the timer
 * @wheel: the wheel it will run on
 * @flags: 0, or %KTWHEEL_ARM_EXACT not to round its deadlines up to the tick
 * @callback: what to call
 *
 * Without a wheel or a callback, it warns and zeroes the timer.
 *
 * Context: Any context; with debug objects, any but NMI.
 */
void ktwheel_timer_init(struct ktwheel_timer *timer, struct ktwheel *wheel,
			unsigned int flags, ktwheel_callback *callback);

/**
 * ktwheel_timer_init_key() - prepare a timer, and choose its class for lockdep
 * @timer: as for ktwheel_timer_init()
 * @wheel: as for ktwheel_timer_init()
 * @flags: as for ktwheel_timer_init()
 * @callback: as for ktwheel_timer_init()
 * @name: what lockdep's reports call the timer; a string that outlives it
 * @key: a static key that stands for the class
 *
 * Each call of ktwheel_timer_init() in the source has a class of its own. Use this in
 * a function that prepares timers whose callbacks take unrelated locks.
 *
 * Context: Any context; with debug objects, any but NMI.
 */
void ktwheel_timer_init_key(struct ktwheel_timer *timer, struct ktwheel *wheel,
			    unsigned int flags, ktwheel_callback *callback,
			    const char *name, struct lock_class_key *key);

#ifdef CONFIG_LOCKDEP
#define ktwheel_timer_init(timer, wheel, flags, callback)                     \
	({                                                                    \
		static struct lock_class_key __key;                           \
		ktwheel_timer_init_key(timer, wheel, flags, callback, #timer, \
				       &__key);                               \
	})
#endif

/**
 * ktwheel_timer_set_slack() - let a timer be late, to share interrupts
 * @timer: the timer
 * @slack_ns: how long after its deadline it may fire, from its next arming on
 *
 * Context: Any context.
 */
void ktwheel_timer_set_slack(struct ktwheel_timer *timer, u64 slack_ns);

/**
 * ktwheel_arm_at() - arm or move a one-shot timer
 * @timer: the timer
 * @deadline_ns: when it fires; a time that has passed is due now
 *
 * This allocates nothing, apart from a debug object, and never runs the callback
 * itself. Postponing a distant one-shot that has no slack takes the wheel's lock only once a
 * jiffy, unless the clock can be set.
 *
 * Context: Any context but NMI, also on PREEMPT_RT.
 * Return: 1 if the timer was pending, 0 if not, -ESHUTDOWN after
 * ktwheel_shutdown(), -ECANCELED in a callback that ktwheel_cancel_sync() could not
 * wait for, or -EINVAL if it is all zero. Unless the wheel is destroyed first, each 0
 * for a one-shot is matched by one callback or by one cancel that returns true.
 */
int ktwheel_arm_at(struct ktwheel_timer *timer, u64 deadline_ns);

/**
 * ktwheel_arm_in() - arm or move a one-shot timer, counting from now
 * @timer: the timer
 * @delay_ns: how long until it fires; the sum saturates
 *
 * Context: As for ktwheel_arm_at().
 * Return: as for ktwheel_arm_at().
 */
int ktwheel_arm_in(struct ktwheel_timer *timer, u64 delay_ns);

/**
 * ktwheel_arm_every() - arm a periodic timer
 * @timer: the timer
 * @first_deadline_ns: when it first fires
 * @period_ns: the time between deadlines. Missed periods give one callback with
 *	their count.
 *
 * Context: As for ktwheel_arm_at().
 * Return: as for ktwheel_arm_at(), and -EINVAL for a period of 0.
 */
int ktwheel_arm_every(struct ktwheel_timer *timer, u64 first_deadline_ns,
		      u64 period_ns);

/**
 * ktwheel_arm_if_pending() - move a timer, but do not start one that is idle
 * @timer: the timer, which becomes a one-shot
 * @deadline_ns: as for ktwheel_arm_at()
 *
 * Context: As for ktwheel_arm_at().
 * Return: 1 if the timer was pending and has been moved, 0 if not, or -ECANCELED as for
 * ktwheel_arm_at().
 */
int ktwheel_arm_if_pending(struct ktwheel_timer *timer, u64 deadline_ns);

/**
 * ktwheel_reduce() - arm a one-shot timer, unless it is pending for that time or sooner
 * @timer: the timer
 * @deadline_ns: as for ktwheel_arm_at()
 *
 * Context: As for ktwheel_arm_at().
 * Return: as for ktwheel_arm_at().
 */
int ktwheel_reduce(struct ktwheel_timer *timer, u64 deadline_ns);

/**
 * ktwheel_try_cancel() - stop a timer, unless its callback is running
 * @timer: the timer
 *
 * Context: Any context but NMI, also on PREEMPT_RT.
 * Return: 1 if it was pending and 0 if not; its callback is then not running. Or -EBUSY if
 * that is running, and then nothing has changed.
 */
int ktwheel_try_cancel(struct ktwheel_timer *timer);

/**
 * ktwheel_cancel() - stop a timer
 * @timer: the timer. A callback that has begun may still be running.
 *
 * If the timer is not pending this takes no lock, and so orders no other access to memory.
 *
 * Context: Any context but NMI, also on PREEMPT_RT.
 * Return: true if it was pending.
 */
bool ktwheel_cancel(struct ktwheel_timer *timer);

/**
 * ktwheel_cancel_sync() - stop a timer and wait for its callback
 * @timer: the timer
 *
 * On return the callback is not running. An arming that is made during the wait is
 * cancelled too, also that of a new timer which the callback has put at the same address.
 * The callback may initialise its timer on the same wheel at any time, and may free it
 * once the wait has begun. On PREEMPT_RT the callback inherits the caller's priority.
 * The caller waits for no other callback.
 *
 * A callback may call this for any timer. It does not wait for itself, nor for a
 * callback that is waiting for it. That one goes on once the caller has returned, and
 * cannot arm its own timer.
 *
 * Context: Any context but NMI, also under a spinlock. Callbacks in a softirq cannot be
 * waited for from a hard interrupt, nor on PREEMPT_RT with preemption or interrupts
 * off. There it warns, and cancels without waiting.
 * Return: true if it was pending.
 */
bool ktwheel_cancel_sync(struct ktwheel_timer *timer);

/**
 * ktwheel_shutdown() - stop a timer for good
 * @timer: the timer
 *
 * As ktwheel_cancel_sync(), and every later arm fails until the timer is
 * initialised again. Use it when other code may still try to arm the timer.
 *
 * Context: As for ktwheel_cancel_sync().
 * Return: true if it was pending.
 */
bool ktwheel_shutdown(struct ktwheel_timer *timer);

/**
 * ktwheel_pending() - ask whether a timer is armed
 * @timer: the timer
 *
 * Context: Any context but NMI.
 * Return: true from arming until it is cancelled or, for a one-shot, until its
 * callback is about to start.
 */
bool ktwheel_pending(const struct ktwheel_timer *timer);

/**
 * ktwheel_deadline() - read the time that a timer is armed for
 * @timer: the timer
 *
 * Context: Any context but NMI.
 * Return: its next deadline, before any rounding, or %KTWHEEL_NEVER if it is not pending.
 */
u64 ktwheel_deadline(const struct ktwheel_timer *timer);

/**
 * ktwheel_file_get() - take a reference to a process's wheel, in order to wake that process
 * @fd: one of the calling process's descriptors, for a shared wheel of /dev/ktwheel
 *
 * Context: Process context.
 * Return: the file, for ktwheel_file_notify() and fput(), or an ERR_PTR() of -EBADF, or of -ENXIO
 * if it is any other kind of file.
 */
struct file *ktwheel_file_get(int fd);

/**
 * ktwheel_file_notify() - give a process's wheel a notice
 * @file: the result of ktwheel_file_get()
 *
 * This adds 1 to &ktwheel_queues.notices, and wakes the process as an expiry would.
 *
 * Context: A thread or a softirq, with interrupts enabled.
 */
void ktwheel_file_notify(struct file *file);

#endif /* _KTWHEEL_KERNEL_H */
