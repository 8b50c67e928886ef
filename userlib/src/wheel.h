/* SPDX-License-Identifier: MIT */
/*
 * The contents of a struct ktw, and the helpers for its lock and clock.
 *
 * The front end, which is the files in this directory, arms timers through a
 * backend. When asked to collect, the backend moves the timers that have fallen due
 * to the due queue. A dispatch or the timer thread takes them from there and runs
 * their callbacks. Backends call nothing in the front end except due.h and system.h.
 *
 * Only a wheel with KTW_THREAD really has a lock; for others wheel_lock() just checks
 * the wheel. A function that is entered with the lock and may release it for a while
 * has "unlock" in its name.
 */
#ifndef KTW_WHEEL_H
#define KTW_WHEEL_H

#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "ids.h"

/* Stands for the clock of the manual backend. It is never passed to the system. */
#define MANUAL_CLOCK ((clockid_t)-1)

/* What a public call must do before it uses the wheel. One load tells it. */
enum wheel_access {
	ACCESS_FORKED, /* fail, because this process is a child of the opener */
	ACCESS_KERNEL, /* nothing; it may use the kernel backend's inline code */
	ACCESS_LOCAL, /* nothing; it may use the inline code in local.h */
	ACCESS_CLOSED, /* nothing, but a callback has closed the wheel */
	ACCESS_LOCKED, /* take the lock, because the wheel has KTW_THREAD */
};

/**
 * struct due_queue - timers that have fallen due and await their callbacks
 * @list: the timers that need no particular order, in the order they were added
 * @heap: the timers that must run in order of deadline
 * @added: how many timers have ever been added
 * @removed: how many have ever been removed
 *
 * Its functions are in due.h.
 */
struct due_queue {
	struct ktwheel_link list;
	struct ktwheel_node *heap;
	uint64_t added;
	uint64_t removed;
};

/**
 * struct ktw - a wheel
 * @access: an &enum wheel_access. It lies at the end of a page which the kernel
 *	zeroes in a child of fork(), so that it reads as %ACCESS_FORKED there. The
 *	other fields are on the following pages.
 * @pending: the number of pending timers
 * @dispatching: ktw_dispatch() or ktw_wait() is in progress. It will call the
 *	backend's update_wakeup() at its end, so an arm need not see to that.
 * @watched: a thread may be asleep on the descriptor, or there is a timer thread.
 *	Until then no wake-up has to be kept arranged.
 * @early_score: how often dispatches come before the wake-up; see
 *	wheel_prefers_late()
 * @now: the latest reading of the clock. On a manual wheel this is the clock.
 * @due: the due queue
 * @ids: the table of timers by id
 * @armings: counts the armings of timers whose order matters; see
 *	wheel_note_order()
 * @dispatcher: the thread that last dispatched, or 0 if that thread has ended
 * @frame: the stack address of that dispatch, or 0 unless it is in a callback or
 *	a sleep. It tells which of several nested dispatches is the innermost.
 * @abandon: ends the dispatch if its thread leaves it without returning
 * @closed: a callback has closed the wheel, so the dispatch must free it. In a child
 *	of fork(), @access cannot record that.
 * @link: in the registry of wheels, under the registry's lock
 * @backend: the operations of the backend
 * @threads: the timer thread and workers, or NULL without %KTW_THREAD
 * @jobs: the queue of callbacks for those threads, or NULL
 * @driver: the driver thread, if @has_driver is set
 * @has_driver: a driver thread has been started
 * @flags: the flags that the wheel was opened with
 * @clock: the clock, or %MANUAL_CLOCK
 * @fd: the descriptor, or -1
 * @wiped_on_fork: the kernel has agreed to zero the page of @access in a child
 * @tick_shift: log2 of the tick
 * @info: what ktw_get_info() reports, except that the pending count is @pending
 * @syscalls: how many system calls the library has made for this wheel
 * @max_margin: the most that precision waiting may wake early, or 0 if it is off
 * @wakeups: how many wake-ups the margin has been learnt from
 * @spin_target: while a thread sleeps with a margin, the time that it will then
 *	spin until; otherwise 0
 * @lock: with %KTW_THREAD, guards the timers and every field that can change
 * @resize_lock: held while memory for timers is added or freed, which is done
 *	without @lock so that timers keep firing. It is taken before @lock.
 * @lateness: a histogram of callbacks, by the number of bits in their lateness
 * @state: the backend's own structure
 */
struct ktw {
	uint8_t access;

	_Alignas(64) uint32_t pending;
	bool dispatching;
	bool watched;
	uint8_t early_score;

	_Alignas(8) uint64_t now;
	struct due_queue due;
	struct ids ids;
	uint64_t armings;

	pthread_t dispatcher;
	uintptr_t frame;
	void (*abandon)(struct ktw *wheel);
	bool closed;
	struct ktwheel_link link;

	const struct backend *backend;
	struct threads *threads;
	struct jobs *jobs;
	pthread_t driver;
	bool has_driver;
	uint32_t flags;
	clockid_t clock;
	int fd;
	bool wiped_on_fork;
	unsigned int tick_shift;
	struct ktw_info info;
	uint64_t syscalls;

	uint64_t max_margin;
	uint32_t wakeups;
	uint64_t spin_target;

	pthread_mutex_t lock;
	pthread_mutex_t resize_lock;
	uint64_t lateness[64];
	char state[] __attribute__((aligned(64)));
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline bool all_zero(const uint64_t *words, size_t bytes)
{
	return !words[0] && !memcmp(words, words + 1, bytes - sizeof(*words));
}

static inline bool budget_valid(unsigned int budget)
{
	return budget >= KTWHEEL_BUDGET_MIN && budget <= KTWHEEL_BUDGET_MAX;
}

static inline bool wheel_is_manual(const struct ktw *wheel)
{
	return wheel->clock == MANUAL_CLOCK;
}

/*
 * Begins a public call. Returns -EINVAL for NULL and -ECHILD after fork(). If it
 * returns 0, the caller must end with wheel_unlock().
 */
static inline int wheel_lock(struct ktw *wheel)
{
	if (!wheel)
		return -EINVAL;
	if (wheel->access == ACCESS_LOCKED)
		pthread_mutex_lock(&wheel->lock);
	return wheel->access == ACCESS_FORKED ? -ECHILD : 0;
}

static inline void wheel_unlock(struct ktw *wheel)
{
	if (wheel->access == ACCESS_LOCKED)
		pthread_mutex_unlock(&wheel->lock);
}

/* Gives other threads a chance to take the lock during a long stretch of work. */
static inline void wheel_unlock_and_relock(struct ktw *wheel)
{
	wheel_unlock(wheel);
	wheel_lock(wheel);
}

/* The clock as last read. ktw_now() takes no lock, so every access is atomic. */
static inline uint64_t wheel_time(const struct ktw *wheel)
{
	return __atomic_load_n(&wheel->now, __ATOMIC_RELAXED);
}

static inline void wheel_set_time(struct ktw *wheel, uint64_t now)
{
	__atomic_store_n(&wheel->now, now, __ATOMIC_RELAXED);
}

static inline uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * KTW_SEC + now.tv_nsec;
}

/* Reads a real clock, and remembers the result for wheel_time(). */
static inline uint64_t wheel_read_clock(struct ktw *wheel)
{
	uint64_t now = read_clock(wheel->clock);

	wheel_set_time(wheel, now);
	return now;
}

/*
 * The time against which to test whether a new deadline has passed. During a dispatch
 * the last reading of the clock is recent enough.
 */
static inline uint64_t wheel_arming_time(struct ktw *wheel)
{
	return wheel->dispatching ? wheel_time(wheel) : wheel_read_clock(wheel);
}

/* Records that a timer is to run after those already armed for the same deadline. */
static inline void wheel_note_order(struct ktw *wheel,
				    const struct timer *timer)
{
	ids_entry(&wheel->ids, timer->node.id)->order = ++wheel->armings;
}

static inline void wheel_count_lateness(struct ktw *wheel, uint64_t late)
{
	wheel->lateness[__fls(2 * late + 1)]++;
}

#endif /* KTW_WHEEL_H */
