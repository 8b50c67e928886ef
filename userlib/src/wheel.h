/* SPDX-License-Identifier: MIT */
/*
 * What a struct ktw holds, and its lock and clock.
 *
 * The front end arms timers through a backend, which later moves those that are
 * due to the wheel's queue of due timers. A dispatch or a timer thread takes them
 * from there. Backends call nothing of the front end but that queue.
 */
#ifndef KTW_WHEEL_H
#define KTW_WHEEL_H

#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "ids.h"

/* How a call may use the wheel. */
enum wheel_access {
	ACCESS_FORKED, /* not at all: this is a child of the opener */
	ACCESS_KERNEL, /* directly, with the inline paths of that backend */
	ACCESS_LOCAL, /* likewise, for a wheel in this process */
	ACCESS_CLOSED, /* directly, until the callback that closed it returns */
	ACCESS_LOCKED, /* under the lock, since it has threads */
};

/**
 * struct due_queue - timers whose callbacks are owed; see due.h
 * @list: those that are not kept in order, as they fell due
 * @heap: the others
 * @added: how many have ever joined it
 * @removed: how many have left
 */
struct due_queue {
	struct ktwheel_link list;
	struct ktwheel_node *heap;
	uint64_t added;
	uint64_t removed;
};

/**
 * struct ktw - a wheel
 * @access: an &enum wheel_access. It ends a page that is zeroed in a child of
 *	fork(), so that noticing a fork costs one load.
 * @pending: the number of pending timers. It and all else that can change is
 *	under @lock if the wheel has threads.
 * @dispatching: a dispatch is under way, and will call the backend's settle()
 * @watched: somebody may be asleep on the descriptor or in the backend
 * @patience: see wheel_patient()
 * @now: the latest reading of the clock; the clock itself if that is manual
 * @due: timers to run
 * @ids: the timers by id
 * @armings: a count that orders equal deadlines
 * @dispatcher: the thread that last dispatched, unless it has ended
 * @frame: where that dispatch is on its stack, or 0 if it is not under way
 * @abandon: ends it, if the thread leaves it without returning
 * @closed: a callback has closed the wheel, and the dispatch is to free it
 * @link: in the registry, under its lock
 * @backend: what keeps the timers
 * @threads: the timer thread and workers, or NULL
 * @jobs: their queue, or NULL
 * @driver: the driver thread, if @has_driver
 * @has_driver: that thread has been started
 * @flags: as it was opened with
 * @clock: the clock, unless it is manual
 * @fd: the descriptor, or -1
 * @wiped_on_fork: the kernel has agreed to zero @access in a child
 * @tick_shift: log2 of the tick
 * @info: as ktw_get_info() reports it, but for the count of pending timers
 * @syscalls: how many the library has made for it
 * @max_margin: the most that precision waiting wakes early, or 0
 * @wakeups: how many wake-ups the margin was learnt from
 * @awaited: the deadline that a sleep with a margin is for, or 0
 * @lock: taken by every call, if the wheel has threads
 * @growth: held while memory is added, which is done without @lock. Nests
 *	outside it.
 * @lateness: callbacks by the number of bits in their lateness
 * @state: the backend's
 */
struct ktw {
	uint8_t access;

	_Alignas(64) uint32_t pending;
	bool dispatching;
	bool watched;
	uint8_t patience;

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
	uint64_t awaited;

	pthread_mutex_t lock;
	pthread_mutex_t growth;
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

/* Begins a call on a wheel. Returns 0, and then wheel_unlock() must follow. */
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

/* Drops the lock and takes it again, when there is too much work to sleep. */
static inline void wheel_relock(struct ktw *wheel)
{
	wheel_unlock(wheel);
	wheel_lock(wheel);
}

/* ktw_now() uses the time without the lock, so every access is atomic. */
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

/* Not for the manual backend. */
static inline uint64_t wheel_read_clock(struct ktw *wheel)
{
	uint64_t now = read_clock(wheel->clock);

	wheel_set_time(wheel, now);
	return now;
}

/* The time by which to judge an arming. A dispatch has just read the clock. */
static inline uint64_t wheel_arming_time(struct ktw *wheel)
{
	return wheel->dispatching ? wheel_time(wheel) : wheel_read_clock(wheel);
}

/* Puts a timer behind all that have been given its deadline so far. */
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
