/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a program with many threads may expect of its timers.
 *
 * Calls that overlap may take effect in either order. So the ledger notes when each call
 * begins and ends, and keeps for each timer the armings that can still cause a callback.
 * An arming that overlapped no other change must cause one.
 *
 * One lock guards all of it. A thread holds that except inside UNLOCKED(), which surrounds
 * each call of the library.
 */
#ifndef SELFTESTS_LEDGER_H
#define SELFTESTS_LEDGER_H

#include "seeded.h"

/* A timer's deadlines and periods leave the index of their arming modulo this. */
#define ARMINGS 8

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/*
 * If ThreadSanitizer saw the ledger's lock, it would take nearly all calls to be ordered.
 * So it sees neither the lock nor the ledger. It is told only of the order that any program
 * must provide, such as that between initialising a timer and using it.
 */
#define ANNOTATE(name)                                           \
	do {                                                     \
		void Annotate##name(const char *file, int line); \
		Annotate##name(__FILE__, __LINE__);              \
	} while (0)
#define publish(event) __tsan_release(event)
#define observe(event) __tsan_acquire(event)
#else
#define ANNOTATE(name) ((void)#name)
#define publish(event) ((void)(event))
#define observe(event) ((void)(event))
#endif

#define UNLOCKED(statement)      \
	do {                     \
		unlock_ledger(); \
		statement;       \
		lock_ledger();   \
	} while (0)

/**
 * struct wheel - a wheel, from its opening until the end of the program
 * @ktw: the wheel, or NULL while it is being opened
 * @owner: the only thread that may use it, or 0 if it has %KTW_THREAD
 * @users: calls under way that were given @ktw, except those from its own callbacks
 * @trims: calls of ktw_trim() that are under way
 * @closing: a call of ktw_close() has begun
 * @closing_from_outside: that call is not from one of its callbacks
 * @closed: such a call has returned
 * @opened: an event for ThreadSanitizer
 * @used: another
 * @ended: another
 */
struct wheel {
	struct ktw *ktw;
	unsigned int owner, users, trims;
	bool closing, closing_from_outside, closed;
	long opened, used, ended;
};

/**
 * struct arming - one arming of a timer, or one start of a retry
 * @deadline: the next one; for a retry the least that it can be
 * @period: or 0
 * @returned: the moment at which its call returned
 * @in_call: that has not returned yet
 * @possible: it may cause a callback
 * @replaced: but only one that the library has already started
 * @certain: it is the timer's present arming, unless its callback has started
 * @awaited: the program is waiting for that callback
 */
struct arming {
	uint64_t deadline, period, returned;
	bool in_call, possible, replaced, certain, awaited;
};

/**
 * struct entry - a timer or a retry, from its initialisation until the end of the program
 * @memory: where it is, or NULL once that has been freed or used again
 * @wheel: its wheel, or NULL if it is detached
 * @running: its callback, if that is running
 * @armings: see above
 * @calls: the calls on it that are under way
 * @guests: those of them that are not from its callback, and do not detach it
 * @changes: calls that arm or cancel it
 * @guest_arms: calls that arm it and are not from its callback
 * @destroys: the calls that have begun to destroy it
 * @is_retry: which it is
 * @ever_armed: a call has begun to arm it
 * @attaching: it is being initialised or attached
 * @detaching: it is being detached
 * @destroyed: a call that destroys it has returned
 * @attached: an event for ThreadSanitizer
 * @used: another
 */
struct entry {
	void *memory;
	struct wheel *wheel;
	struct callback *running;
	struct arming armings[ARMINGS];
	unsigned int calls, guests;
	struct tally {
		unsigned int begun, ended;
	} changes, guest_arms;
	unsigned int destroys;
	bool is_retry, ever_armed, attaching, detaching, destroyed;
	long attached, used;
};

/**
 * struct callback - a callback that is running
 * @next: in the list of them
 * @entry: its timer, even if it has since destroyed or detached that
 * @wheel: the wheel that called it
 * @began: the moment at which it did
 * @awaited_entry: it is in a call that waits for this timer's callback
 * @awaited_wheel: it is closing this wheel
 * @waiting_since: the moment at which its last such call began
 * @in_ring_at: the last moment at which it was found in a ring of waits
 * @search: the last search for a ring that has met it
 * @detaching_itself: it is detaching its timer
 * @may_be_muted: a ktw_cancel_sync() may have returned without waiting for it
 * @muted: one has, so it can no longer arm its timer
 */
struct callback {
	struct callback *next;
	struct entry *entry;
	struct wheel *wheel;
	uint64_t began;
	struct entry *awaited_entry;
	struct wheel *awaited_wheel;
	uint64_t waiting_since, in_ring_at, search;
	bool detaching_itself, may_be_muted, muted;
};

/**
 * struct call - a call on a timer, and how things stood when it began
 * @entry: the timer
 * @began: the moment
 * @changes: how many of the timer's changes had ended
 * @guest_arms: the same for its armings by others than its callback
 * @present: the timer's certain arming, or NULL
 * @own: the call is from the timer's callback
 * @dead: the timer was destroyed, or its wheel closed
 * @detached: it was detached
 * @idle: no arming of it could be pending
 */
struct call {
	struct entry *entry;
	uint64_t began;
	unsigned int changes, guest_arms;
	struct arming *present;
	bool own, dead, detached, idle;
};

#define for_each_arming(arming, entry)                 \
	for (struct arming *arming = (entry)->armings; \
	     arming < (entry)->armings + ARMINGS; arming++)

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static struct callback *running_callbacks;
static __thread struct callback *this_callback;

/* Counts up, to order the beginnings and ends of calls. */
static uint64_t moment;

/* No manual wheel's clock is ahead of this. */
static uint64_t manual_time;
static bool manual;

/* How often the programs have met each case. */
static struct {
	unsigned long callbacks, rings, rings_across_wheels, calls_on_orphans,
		closes_from_callbacks;
} seen;

static void lock_ledger(void)
{
	ANNOTATE(IgnoreSyncBegin);
	pthread_mutex_lock(&ledger_lock);
	ANNOTATE(IgnoreSyncEnd);
	ANNOTATE(IgnoreReadsBegin);
}

static void unlock_ledger(void)
{
	ANNOTATE(IgnoreReadsEnd);
	ANNOTATE(IgnoreSyncBegin);
	pthread_mutex_unlock(&ledger_lock);
	ANNOTATE(IgnoreSyncEnd);
}

static uint64_t ledger_now(void)
{
	return manual ? manual_time : now_ns();
}

static bool is_own(const struct entry *entry)
{
	return this_callback && entry->running == this_callback;
}

static bool is_orphan(const struct entry *entry)
{
	return entry->wheel && entry->wheel->closed && !entry->detaching;
}

static bool may_be_dead(const struct entry *entry)
{
	return entry->destroys || (entry->wheel && entry->wheel->closing);
}

static bool may_be_off_its_wheel(const struct entry *entry)
{
	return may_be_dead(entry) || entry->detaching || !entry->wheel;
}

static bool waits_for(struct callback *from, const struct callback *goal,
		      uint64_t search)
{
	struct callback *to;

	from->search = search;
	for (to = running_callbacks; to; to = to->next) {
		if (to == from || to->wheel->owner ||
		    (to->entry != from->awaited_entry &&
		     to->wheel != from->awaited_wheel))
			continue;
		if (to == goal ||
		    (to->search != search && waits_for(to, goal, search)))
			return true;
	}
	return false;
}

/* The caller is about to wait for the callback of @entry, or for those of @wheel. */
static void begin_waiting(struct entry *entry, struct wheel *wheel)
{
	struct callback *callback;

	if (!this_callback)
		return;
	this_callback->awaited_entry = entry;
	this_callback->awaited_wheel = wheel;
	this_callback->waiting_since = ++moment;
	for (callback = running_callbacks; callback; callback = callback->next)
		if (waits_for(callback, callback, ++moment))
			callback->in_ring_at = moment;
}

static void end_waiting(void)
{
	if (!this_callback)
		return;
	this_callback->awaited_entry = NULL;
	this_callback->awaited_wheel = NULL;
}

/* A call has not waited for @callback, so the two must have been in a ring of waits. */
static void require_ring(const struct callback *callback)
{
	REQUIRE(this_callback &&
		this_callback->in_ring_at > this_callback->waiting_since &&
		callback->in_ring_at > this_callback->waiting_since);
	seen.rings++;
	seen.rings_across_wheels += callback->wheel != this_callback->wheel;
}

static struct call begin_call(struct entry *entry)
{
	struct call call = {
		.entry = entry,
		.began = ++moment,
		.changes = entry->changes.ended,
		.guest_arms = entry->guest_arms.ended,
		.own = is_own(entry),
		.dead = entry->destroyed || is_orphan(entry),
		.detached = !entry->wheel,
		.idle = true,
	};

	for_each_arming(arming, entry) {
		if (arming->certain)
			call.present = arming;
		call.idle &= !arming->possible || arming->replaced;
	}
	observe(&entry->attached);
	if (call.detached || entry->detaching)
		observe(&entry->used);
	if (is_orphan(entry))
		observe(&entry->wheel->ended);
	seen.calls_on_orphans += is_orphan(entry) && !entry->destroyed;
	entry->calls++;
	entry->guests += !call.own;
	return call;
}

static void end_call(const struct call *call)
{
	publish(&call->entry->used);
	call->entry->calls--;
	call->entry->guests -= !call->own;
}

static struct call begin_change(struct entry *entry)
{
	struct call call = begin_call(entry);

	entry->changes.begun++;
	for_each_arming(arming, entry)
		arming->certain = false;
	return call;
}

static void end_change(const struct call *call)
{
	call->entry->changes.ended++;
	end_call(call);
}

/* Whether no other call has armed or cancelled the timer during this change. */
static bool changed_alone(const struct call *call)
{
	return call->entry->changes.begun == call->changes + 1;
}

/* Checks the result of a call that needs the timer to be on a wheel. */
static void check_error(const struct call *call, int err)
{
	if (call->dead || call->detached)
		REQUIRE(err == -EINVAL);
	else if (err)
		REQUIRE(err == -EINVAL && may_be_off_its_wheel(call->entry));
}

/* Checks what a call says about whether the timer was pending. */
static void check_pending(const struct call *call, bool alone, bool pending)
{
	const struct arming *present = call->present;

	if (call->dead || (alone && call->idle))
		REQUIRE(!pending);
	else if (alone && present && !may_be_dead(call->entry) &&
		 (present->period || call->detached ||
		  present->deadline > ledger_now()))
		REQUIRE(pending);
}

/* The call has cancelled the armings that were made before it. */
static void replace_earlier(const struct call *call)
{
	const struct entry *entry = call->entry;
	bool may_have_started = !call->detached && !entry->running &&
				!(entry->wheel && entry->wheel->owner);

	for_each_arming(arming, call->entry) {
		if (arming->in_call || arming->returned > call->began)
			continue;
		arming->replaced = true;
		if (!may_have_started || arming->deadline > ledger_now())
			arming->possible = false;
	}
}

/* Returns a record for an arming, or NULL if all are in use. */
static struct arming *spare_arming(struct entry *entry)
{
	for_each_arming(arming, entry)
		if (!arming->possible && !arming->in_call)
			return arming;
	return NULL;
}

static struct call begin_arming(struct entry *entry, struct arming *arming,
				uint64_t deadline, uint64_t period)
{
	struct call call = begin_change(entry);

	*arming = (struct arming){ deadline, period, .in_call = true,
				   .possible = !(call.own &&
						 this_callback->muted) };
	entry->guest_arms.begun += !call.own;
	entry->ever_armed = true;
	return call;
}

static void end_arming(const struct call *call, struct arming *arming, int err)
{
	check_error(call, err);
	arming->in_call = false;
	arming->returned = ++moment;
	if (err) {
		arming->possible = false;
	} else if (!(call->own && this_callback->may_be_muted)) {
		replace_earlier(call);
		arming->certain = arming->possible && changed_alone(call);
	}
	call->entry->guest_arms.ended += !call->own;
	end_change(call);
}

static void note_cancel(const struct call *call, bool was_pending)
{
	check_pending(call, changed_alone(call), was_pending);
	replace_earlier(call);
	/* A one-shot that was still pending had not started its callback. */
	if (was_pending && changed_alone(call) && call->present &&
	    !call->present->period && !call->entry->is_retry)
		call->present->possible = false;
}

/*
 * Follows ktw_cancel_sync(), or a call that is @destroying the timer. If another thread has
 * armed the timer meanwhile, a later callback may be running for that arming.
 */
static void note_synchronous_cancel(const struct call *call, bool destroying)
{
	struct entry *entry = call->entry;
	struct callback *running = entry->running;
	bool final = destroying || entry->guest_arms.begun == call->guest_arms;

	for_each_arming(arming, entry)
		if (final ||
		    (!arming->in_call && arming->returned < call->began))
			arming->possible = false;
	if (!running || call->own || running->wheel->owner)
		return;
	running->may_be_muted = true;
	/* The callback of a timer that has left its wheel is not waited for. */
	if (entry->destroys > destroying || running->detaching_itself)
		return;
	if (final || running->began < call->began) {
		require_ring(running);
		running->muted = true;
	}
}

static void note_close(struct wheel *wheel)
{
	struct callback *callback;

	for (callback = running_callbacks; callback; callback = callback->next)
		if (callback->wheel == wheel && callback != this_callback)
			require_ring(callback);
	wheel->closed = true;
	publish(&wheel->ended);
}

static bool explains(const struct entry *entry, const struct arming *arming,
		     const struct ktw_expiry *expiry)
{
	if (!arming->possible || (!arming->period && expiry->count != 1))
		return false;
	if (entry->is_retry)
		return expiry->deadline_ns >= arming->deadline;
	return expiry->deadline_ns ==
	       arming->deadline + (expiry->count - 1) * arming->period;
}

/* Finds the arming that has caused a callback. Only a retry can have several candidates. */
static void account_for(struct entry *entry, const struct ktw_expiry *expiry,
			bool last)
{
	unsigned int causes = 0;

	for_each_arming(arming, entry)
		causes += explains(entry, arming, expiry);
	REQUIRE(causes);
	for_each_arming(arming, entry) {
		if (explains(entry, arming, expiry)) {
			arming->awaited = false;
			if (arming->period)
				arming->deadline =
					expiry->deadline_ns + arming->period;
			else if (last && causes == 1)
				arming->possible = false;
			else if (last)
				arming->certain = false;
		}
		arming->possible &= !arming->replaced;
		arming->certain &= arming->possible;
	}
}

/* Without a period, an arming causes no callback after its @last. */
static void begin_callback(struct callback *callback, struct entry *entry,
			   const struct ktw_expiry *expiry, bool last)
{
	REQUIRE(!entry->destroyed && entry->wheel && !entry->wheel->closed);
	REQUIRE(!entry->running);
	REQUIRE(expiry->deadline_ns <= expiry->fired_ns &&
		expiry->fired_ns <= ledger_now());
	account_for(entry, expiry, last);
	*callback = (struct callback){ running_callbacks, entry, entry->wheel,
				       ++moment };
	running_callbacks = callback;
	this_callback = callback;
	entry->running = callback;
	seen.callbacks++;
}

static void end_callback(struct callback *callback)
{
	struct callback **link = &running_callbacks;

	while (*link != callback)
		link = &(*link)->next;
	*link = callback->next;
	if (is_own(callback->entry))
		callback->entry->running = NULL;
	this_callback = NULL;
}

#endif /* SELFTESTS_LEDGER_H */
