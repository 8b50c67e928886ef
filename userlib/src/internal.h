/* SPDX-License-Identifier: MIT */
/*
 * The library has one front end over interchangeable backends.
 *
 * A backend is told of an arming once, with a cookie that is never reused, and
 * hands it back in a record. Postponing and cancelling only change the timer
 * and its word, and the backend finds out when it next meets the timer. So a
 * record may be out of date, and the timer itself always has the last say.
 */
#ifndef KTW_INTERNAL_H
#define KTW_INTERNAL_H

#include <errno.h>
#include <ktwheel.h>
#include <pthread.h>
#include <time.h>

#include "wheel/wheel.h"

#pragma GCC visibility push(hidden)

#define NO_ID UINT32_MAX
#define FETCH_RECORDS 256
#define DEFAULT_MAX_TIMERS (1U << 22)

enum timer_state {
	TIMER_IDLE,
	/* Cancelled, but the backend may still hold it, and then can reuse it. */
	TIMER_CANCELLED,
	/* The rest are pending. */
	TIMER_POSTPONABLE, /* a store is enough to make it later */
	TIMER_FILED, /* any change must go to the backend */
	TIMER_DEFERRED, /* to be filed when the dispatch ends */
	TIMER_QUEUED, /* expired, and waiting for a thread */
};

enum gate_state {
	GATE_FORKED,
	GATE_OPEN,
	GATE_LOCKED, /* take the wheel's lock */
};

/* All that the fast paths need of a wheel. It is zeroed in a child of fork(). */
struct gate {
	uint8_t state;
	uint32_t pending;
};

/* What a struct ktw_timer holds. Postponing touches only the first fields. */
struct timer {
	struct gate *gate;
	uint64_t *word;
	uint64_t deadline;
	uint8_t state;
	bool exact;
	uint32_t id;
	struct ktw *wheel; /* NULL unless initialised */
	uint64_t cookie;
	uint64_t slack;
	ktw_callback *callback;
	void *data;
	struct ktwheel_node node; /* the kernel backend uses only its period */
};

_Static_assert(sizeof(struct timer) <= sizeof(struct ktw_timer),
	       "struct ktw_timer is part of the ABI");

/* What outlives a timer, so that a late record can be looked up safely. */
struct slot {
	struct timer *timer; /* NULL if free */
	uint32_t next_free;
	uint32_t next_deferred; /* its own id if not on that list */
};

/*
 * On a threaded wheel these are called with the lock held, and fetch() drops it
 * while it sleeps.
 */
struct backend {
	void (*close)(struct ktw *wheel);
	/* Gives a timer its word. New ids come in ascending order. */
	int (*attach)(struct ktw *wheel, struct timer *timer);
	int (*file)(struct ktw *wheel, struct timer *timer);
	/* Afterwards the backend never touches the timer's memory. */
	void (*withdraw)(struct ktw *wheel, struct timer *timer);
	/* Follows the withdrawal of every timer. */
	void (*cleared)(struct ktw *wheel);
	/* Fills wheel->records. The times are those of struct ktwheel_wait. */
	int (*fetch)(struct ktw *wheel, unsigned int max, uint64_t until,
		     uint64_t *due_by);
	/* Makes the descriptor readable in time, after a dispatch or ktw_fd(). */
	int (*settle)(struct ktw *wheel);
	uint64_t (*next)(struct ktw *wheel);
	int (*flush)(struct ktw *wheel);
	int (*set_budget)(struct ktw *wheel, unsigned int budget);
	int (*stats)(struct ktw *wheel, struct ktwheel_stats *stats);
};

struct ktw {
	/* Constant once open. */
	struct gate *gate;
	const struct backend *backend;
	void *state; /* the backend's */
	struct threads *threads;
	clockid_t clock;
	int fd;
	uint64_t max_margin;

	/* On a threaded wheel, under the lock. */
	struct ktw_info info;
	uint64_t manual_now; /* also read atomically without it */
	uint64_t last_cookie;
	uint64_t syscalls;
	uint32_t wakeups; /* that the margin was learnt from */
	uint64_t awaited; /* what a sleep with a margin is for, else 0 */
	bool spinning; /* the fetch under way is not to sleep */
	bool watched; /* somebody may be polling the descriptor */

	struct slot *slots;
	uint32_t slots_used, slots_allocated;
	uint32_t first_free;

	bool dispatching;
	bool closed; /* by a callback */
	uint64_t due_by; /* of the dispatch under way */
	uint32_t unhandled; /* of its records */
	uint32_t first_deferred, last_deferred;

	pthread_mutex_t lock; /* used on a threaded wheel only */
	struct ktwheel_record records[FETCH_RECORDS];
};

static inline struct timer *timer_of(const struct ktw_timer *timer)
{
	return (struct timer *)timer;
}

/* The fast paths load the state before they know whether to take the lock. */
static inline void timer_set_state(struct timer *timer, enum timer_state state)
{
	__atomic_store_n(&timer->state, state, __ATOMIC_RELAXED);
}

static inline bool timer_pending(const struct timer *timer)
{
	return timer->state >= TIMER_POSTPONABLE;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline bool all_zero(const uint64_t *words, size_t bytes)
{
	return !words[0] && !memcmp(words, words + 1, bytes - sizeof(*words));
}

/* Begins a call on a wheel. Returns 0, and then wheel_unlock() must follow. */
static inline int wheel_lock(struct ktw *wheel)
{
	if (!wheel)
		return -EINVAL;
	if (wheel->gate->state == GATE_LOCKED)
		pthread_mutex_lock(&wheel->lock);
	return wheel->gate->state == GATE_FORKED ? -ECHILD : 0;
}

static inline void wheel_unlock(struct ktw *wheel)
{
	if (wheel->gate->state == GATE_LOCKED)
		pthread_mutex_unlock(&wheel->lock);
}

/* Lets other threads in, when there is so much work that none would sleep. */
static inline void wheel_yield(struct ktw *wheel)
{
	wheel_unlock(wheel);
	wheel_lock(wheel);
}

/* open.c */
void wheel_free(struct ktw *wheel);

/* kernel.c takes over @fd; both set the backend, descriptor and limits. */
int kernel_open(struct ktw *wheel, int fd, const struct ktw_options *options);
int local_open(struct ktw *wheel, const struct ktw_options *options);

/* slots.c */
int slot_take(struct ktw *wheel, struct timer *timer);
void slot_release(struct ktw *wheel, uint32_t id);
void slot_defer(struct ktw *wheel, uint32_t id);
uint32_t slot_pop_deferred(struct ktw *wheel);

/* timer.c; all with the lock */
int timer_attach(struct timer *timer);
int timer_arm(struct timer *timer, uint64_t deadline, uint64_t period);
int timer_file(struct timer *timer);
bool timer_cancel(struct timer *timer);

/* retry.c; with the lock, for any timer that ktw_clear() cancels */
void retry_cleared(struct timer *timer);

/* spin.c; as the backend's fetch(), with precision waiting if that is on */
int wheel_fetch(struct ktw *wheel, unsigned int max, uint64_t until,
		uint64_t *due_by);

/* threads.c; the last seven with the lock */
int threads_start(struct ktw *wheel, unsigned int workers);
bool threads_stop(struct ktw *wheel);
void threads_free(struct ktw *wheel);
int threads_attach(struct timer *timer);
void threads_detach(struct timer *timer);
void threads_retract(struct timer *timer);
bool threads_await_callback(struct timer *timer, bool *was_pending);
void threads_wake(struct ktw *wheel);
void threads_cleared(struct ktw *wheel);
bool threads_backlog(const struct ktw *wheel);

/*
 * Checks a record against its timer. Returns the timer if its callback is owed,
 * a one-shot then being TIMER_QUEUED.
 */
static inline struct timer *record_claim(struct ktw *wheel,
					 const struct ktwheel_record *record)
{
	struct timer *timer = wheel->slots[record->id].timer;

	if (!timer || timer->cookie != record->cookie)
		return NULL;
	if (!timer_pending(timer)) {
		timer_set_state(timer, TIMER_IDLE);
		return NULL;
	}
	if (timer->node.period)
		return timer;
	if (timer->deadline != record->deadline_ns) {
		/* It was postponed after the backend had let go of it. */
		timer_file(timer);
		return NULL;
	}
	timer_set_state(timer, TIMER_QUEUED);
	return timer;
}

#pragma GCC visibility pop

#endif /* KTW_INTERNAL_H */
