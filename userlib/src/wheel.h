/* SPDX-License-Identifier: MIT */
/*
 * The contents of a struct ktw, and the helpers for its lock and clock.
 *
 * The front end, which is the files in this directory, files timers in the core. That is
 * the timing wheel of kmod/wheel, running in the process. A dispatch or one of the
 * library's threads collects the timers that have fallen due into the due queue, and runs
 * their callbacks from there. A backend supplies the sleep and the alarm, and calls
 * nothing in the front end except system.h and descriptor.h.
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

#include "descriptor.h"
#include "ids.h"
#include "spawn.h"

/* Stands for the clock of the manual backend. It is never passed to the system. */
#define MANUAL_CLOCK ((clockid_t)-1)

/* Where a sleep cannot follow the wheel's clock, the clock is read again this often. */
#define CLOCK_RECHECK_NS KTW_SEC

#define BACKEND_STATE_BYTES 128

/* What a public call must do before it uses the wheel. One load tells it. */
enum wheel_access {
	ACCESS_FORKED, /* fail, because this process is a child of the opener */
	ACCESS_DIRECT, /* nothing; it may use the inline code of timer_calls.c */
	ACCESS_CLOSED, /* fail, because the wheel has been closed */
	ACCESS_LOCKED, /* take the lock, because the wheel has KTW_THREAD */
};

/**
 * struct due_queue - timers that have fallen due and await their callbacks
 * @list: those that can run, in the order in which they will
 * @fresh: those that have been added since due_close(), and are not exact
 * @exact: a heap of the exact ones among those
 * @mixed: @list may hold exact timers that were closed in separately
 * @added: how many timers have ever been added
 * @removed: how many have ever been removed
 * @fresh_by: when the program must wake for @fresh
 * @found_at: the time of the last due_close()
 * @removed_by_close: what @removed was then
 * @unsorted: with @mixed, the link that follows the sorted part of @list
 *
 * Its functions are in due.h.
 */
struct due_queue {
	struct ktwheel_link list;
	struct ktwheel_link fresh;
	struct ktwheel_node *exact;
	bool mixed;
	uint64_t added;
	uint64_t removed;
	uint64_t fresh_by;
	uint64_t found_at;
	uint64_t removed_by_close;
	const struct ktwheel_link *unsorted;
};

/**
 * struct plan - when the core next needs the program
 * @look_at: there is nothing to collect before this time
 * @wake_at: the program must be awake by this time
 * @first: the deadline that @wake_at is for, or 0 if it is for a cascade
 * @ahead: a deadline after this time can be filed without reading the clock, and
 *	changes no other field unless its slot has to cascade
 * @stale: the first timer has changed, so these times may be earlier than necessary
 */
struct plan {
	uint64_t look_at;
	uint64_t wake_at;
	uint64_t first;
	uint64_t ahead;
	bool stale;
};

/**
 * struct shared - the shared wheel in the module; see backends/shared.h
 * @queues: the arm queue and the expiry queue, or NULL on another backend
 * @blocks: the mappings of the timers' words, each for %SHARED_BLOCK_IDS ids
 * @mapped: the ids below this lie in those mappings, whether or not they are reserved
 * @notices: how many of the module's notices have been taken
 * @collected_at: the last call to the module has queued all that was due by this time
 */
struct shared {
	struct ktwheel_queues *queues;
	struct ktwheel_shared_timer **blocks;
	uint32_t mapped;
	uint64_t notices;
	uint64_t collected_at;
};

/**
 * struct ktw - a wheel
 * @direct_limit: @limit if @access is %ACCESS_DIRECT, and otherwise 0
 * @access: an &enum wheel_access. These two fields lie at the end of a page which the
 *	kernel zeroes in a child of fork(), so that this reads as %ACCESS_FORKED there.
 * @pending: the number of pending timers
 * @dispatching: ktw_dispatch() or ktw_wait() is in progress. It will set the alarm at
 *	its end, so an arm need not see to that.
 * @watched: ktw_fd() has been called, so the alarm must be kept set
 * @may_postpone: the alarm has not been put off since the last dispatch ended
 * @now: the latest reading of the clock. On a manual wheel this is the clock.
 * @alarm_at: what the alarm is set for or, with %KTW_THREAD, when the timer thread's
 *	sleep ends. It is 0 if nobody needs to be told of an earlier wake-up.
 * @far: the module may hold timers that are this far away, or %KTW_NEVER if none
 * @share_after: it does not before this time; see share.h
 * @sort_until: exact timers that fall due by this time must be collected together
 * @plan: when the core next needs the program
 * @due: the due queue
 * @shared: the shared wheel, on the kernel backend
 * @ids: the table of timers by id
 * @armings: counts the armings of exact timers, to keep them in order
 * @dispatcher: the thread that last dispatched, or 0 if that thread has ended
 * @frame: the stack address of that dispatch, or 0 unless it is in a callback or
 *	a sleep. It tells which of several nested dispatches is the innermost.
 * @abandon: ends the dispatch if its thread leaves it without returning
 * @closed: the wheel has been closed, though a callback may still be running
 * @backend: the operations of the backend
 * @driver: the driver thread, if @has_driver is set
 * @has_driver: a driver thread has been started
 * @chosen: the program or its environment has asked for this backend by name
 * @flags: the flags that the wheel was opened with
 * @clock: the clock, or %MANUAL_CLOCK
 * @file: the backend's descriptor
 * @driver_file: the descriptor that the driver makes readable, if that is another
 * @send_file: the descriptor for /dev/ktwheel_send
 * @outbox: what goes with that, or NULL; see send/outbox.h
 * @on_notice: takes a notice from that module. It is NULL while the descriptor is not open.
 * @notices_from: with @on_notice, there will be none before this time
 * @budget: how many timers one pass over the core handles
 * @info: what ktw_get_info() reports, except that the pending count is @pending
 * @syscalls: how many system calls the library has made for this wheel
 * @max_margin: the most that precision waiting may wake early, or 0 if it is off
 * @wakeups: how many wake-ups the margin has been learnt from
 * @resize_lock: held while memory for timers is added or freed, which is done
 *	without @lock so that timers keep firing. It is taken before @lock.
 * @lateness: a histogram of callbacks, by the number of bits in their lateness
 * @core: the timers that are kept in the process
 * @state: the backend's own structure
 * @lock: with %KTW_THREAD, guards the timers and every field that can change
 * @threads: the timer thread and workers, from when they start until they have all ended
 * @limit: the timers with lower numbers are on this wheel. It is 0 once that is closed.
 * @next_limit: the orphans have this number or higher ones
 * @has_lock: the wheel has %KTW_THREAD
 * @wiped_on_fork: the kernel has agreed to zero the page of @access in a child
 * @spare: the memory is free for another wheel
 * @orphans: how many timers of closed wheels point to it
 * @link: in the registry, whose lock also guards @spare and @orphans
 *
 * The fields from @lock on belong to the memory, and outlive the wheel; see storage.h.
 */
struct ktw {
	uint32_t direct_limit;
	uint8_t access;

	_Alignas(64) uint32_t pending;
	bool dispatching;
	bool watched;
	bool may_postpone;

	_Alignas(8) uint64_t now;
	uint64_t alarm_at;
	uint64_t far;
	uint64_t share_after;
	uint64_t sort_until;
	struct plan plan;
	struct due_queue due;
	struct shared shared;
	struct ids ids;
	uint64_t armings;

	pthread_t dispatcher;
	uintptr_t frame;
	void (*abandon)(struct ktw *wheel);
	bool closed;

	const struct backend *backend;
	struct thread driver;
	bool has_driver;
	bool chosen;
	uint32_t flags;
	clockid_t clock;
	struct descriptor file;
	struct descriptor driver_file;
	struct descriptor send_file;
	struct outbox *outbox;
	void (*on_notice)(struct ktw *wheel);
	uint64_t notices_from;
	int budget;
	struct ktw_info info;
	uint64_t syscalls;

	uint64_t max_margin;
	uint32_t wakeups;

	pthread_mutex_t resize_lock;
	uint64_t lateness[64];
	struct ktwheel_wheel core;

	_Alignas(64) char state[BACKEND_STATE_BYTES];

	pthread_mutex_t lock;
	struct threads *threads;
	uint32_t limit;
	uint32_t next_limit;
	bool has_lock;
	bool wiped_on_fork;
	bool spare;
	int64_t orphans;
	struct ktwheel_link link;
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

/* An orphan's thread may read this while another opens a wheel in the same memory. */
static inline enum wheel_access wheel_access(const struct ktw *wheel)
{
	return RACY_LOAD(wheel->access);
}

static inline void wheel_set_access(struct ktw *wheel, enum wheel_access access)
{
	RACY_STORE(wheel->access, access);
	RACY_STORE(wheel->direct_limit,
		   access == ACCESS_DIRECT ? wheel->limit : 0);
}

/* Has the registry notice a fork, and returns whether the wheel is still ACCESS_FORKED. */
bool wheel_stays_with_parent(struct ktw *wheel);

/* Whether the wheel can be used only by the parent of this process. */
static inline bool wheel_is_parents(struct ktw *wheel)
{
	return unlikely(wheel_access(wheel) == ACCESS_FORKED) &&
	       wheel_stays_with_parent(wheel);
}

/* Takes the lock, if there is one, whatever has become of the wheel. */
static inline void wheel_relock(struct ktw *wheel)
{
	if (wheel_access(wheel) == ACCESS_LOCKED)
		pthread_mutex_lock(&wheel->lock);
}

static inline void wheel_unlock(struct ktw *wheel)
{
	if (wheel_access(wheel) == ACCESS_LOCKED)
		pthread_mutex_unlock(&wheel->lock);
}

/*
 * Begins a public call. Returns -EINVAL for NULL or a closed wheel, and -ECHILD after
 * fork(). If it returns 0, the caller must end with wheel_unlock().
 */
static inline int wheel_lock(struct ktw *wheel)
{
	if (!wheel)
		return -EINVAL;
	if (likely(wheel_access(wheel) == ACCESS_DIRECT))
		return 0;
	if (wheel_is_parents(wheel))
		return -ECHILD;
	wheel_relock(wheel);
	if (likely(!wheel->closed))
		return 0;
	wheel_unlock(wheel);
	return -EINVAL;
}

/* Gives other threads a chance to take the lock during a long stretch of work. */
static inline void wheel_unlock_and_relock(struct ktw *wheel)
{
	wheel_unlock(wheel);
	wheel_relock(wheel);
}

/* Takes the resize lock, which must not be waited for with the wheel's lock held. */
static inline void wheel_begin_resize_may_unlock(struct ktw *wheel)
{
	wheel_unlock(wheel);
	pthread_mutex_lock(&wheel->resize_lock);
	wheel_relock(wheel);
}

static inline void wheel_end_resize(struct ktw *wheel)
{
	pthread_mutex_unlock(&wheel->resize_lock);
}

static inline bool wheel_dispatcher_is_caller(const struct ktw *wheel)
{
	return pthread_equal(RACY_LOAD(wheel->dispatcher), pthread_self());
}

/*
 * Whether the calling thread is in a sleep or a callback of this wheel. It is safe to
 * ask about a wheel that another thread is using.
 */
static inline bool wheel_dispatches_here(const struct ktw *wheel)
{
	return __atomic_load_n(&wheel->frame, __ATOMIC_ACQUIRE) &&
	       wheel_dispatcher_is_caller(wheel);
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

/* As wheel_time(), but a manual clock stops short of INT64_MAX, which is a time that never comes. */
static inline uint64_t wheel_last_reading(const struct ktw *wheel)
{
	return min_u64(wheel_time(wheel), KTWHEEL_END_OF_TIME - 1);
}

/* Reads the clock, and remembers the result for wheel_time(). */
static inline uint64_t wheel_read_clock(struct ktw *wheel)
{
	uint64_t now;

	if (unlikely(wheel_is_manual(wheel)))
		return wheel_last_reading(wheel);
	now = read_clock(wheel->clock);
	wheel_set_time(wheel, now);
	return now;
}

/* What ktw_now() returns, for a caller that may use the wheel. */
static inline uint64_t wheel_now(struct ktw *wheel)
{
	return unlikely(wheel_is_manual(wheel)) ? wheel_time(wheel) :
						  wheel_read_clock(wheel);
}

static inline void wheel_count_lateness(struct ktw *wheel, uint64_t late)
{
	wheel->lateness[__fls(2 * late + 1)]++;
}

#endif /* KTW_WHEEL_H */
