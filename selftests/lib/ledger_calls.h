/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The library's calls with random arguments, each checked against the ledger. Where
 * ktwheel.h would not allow a call at present, its function here does nothing.
 */
#ifndef SELFTESTS_LEDGER_CALLS_H
#define SELFTESTS_LEDGER_CALLS_H

#include <limits.h>

#include "ledger.h"

/* The thread that begins and ends a program may use any wheel, as the others have ended. */
#define MAIN_THREAD UINT_MAX

/* The number of one of the program's threads, or 0 on one of the library's. */
static __thread unsigned int this_thread;

static const struct ktw_retry_policy policy = { 200 * US, .max_attempts = 3 };

static ktw_callback timer_fired;
static ktw_retry_callback retry_fired;

static bool belongs_to_another(const struct wheel *wheel)
{
	return wheel->owner && wheel->owner != this_thread &&
	       this_thread != MAIN_THREAD;
}

static bool called_by(const struct wheel *wheel)
{
	return this_callback && this_callback->wheel == wheel;
}

/* Closing waits for the wheel's callbacks, so those may use it until then. */
static bool may_use_wheel(const struct wheel *wheel)
{
	return wheel && wheel->ktw && !belongs_to_another(wheel) &&
	       !(called_by(wheel) ? wheel->closed : wheel->closing);
}

static struct ktw *hold_wheel(struct wheel *wheel)
{
	observe(&wheel->opened);
	wheel->users += !called_by(wheel);
	return wheel->ktw;
}

static void release_wheel(struct wheel *wheel)
{
	wheel->users -= !called_by(wheel);
	publish(&wheel->used);
}

/*
 * A timer belongs to one thread at a time if it is detached, or if its wheel has or had no
 * threads.
 */
static bool may_use(const struct entry *entry)
{
	if (!entry || !entry->memory)
		return false;
	if (entry->wheel && entry->wheel->owner)
		return !entry->calls && (entry->wheel->closed ||
					 !belongs_to_another(entry->wheel));
	if (is_own(entry))
		return true;
	if (entry->attaching)
		return false;
	return !entry->guests || (entry->wheel && !entry->detaching);
}

static void open_wheel(struct wheel *wheel, enum ktw_backend backend)
{
	struct ktw_options options = { backend, .tick_ns = US << 3 * pick(4) };
	struct ktw *ktw;

	if (!manual && !pick(8))
		options.backend = KTW_BACKEND_TIMERFD;
	if (!pick(8))
		options.flags = KTW_DRIVER_THREAD;
	if (this_thread && !pick(4)) {
		wheel->owner = this_thread;
	} else {
		options.flags |= KTW_THREAD;
		options.workers = pick(4);
	}
	UNLOCKED(REQUIRE(!ktw_open(&ktw, &options)));
	wheel->ktw = ktw;
	publish(&wheel->opened);
}

/* Several calls may close a wheel only if all are from its callbacks, which keep it there. */
static bool may_close(const struct wheel *wheel)
{
	return may_use_wheel(wheel) && !wheel->users &&
	       !wheel->closing_from_outside;
}

static void begin_closing(struct wheel *wheel)
{
	wheel->closing = true;
	wheel->closing_from_outside = !called_by(wheel);
	observe(&wheel->opened);
	observe(&wheel->used);
}

static void finish_closing(struct wheel *wheel)
{
	struct ktw *ktw = wheel->ktw;

	seen.closes_from_callbacks += !!this_callback;
	begin_waiting(NULL, wheel);
	UNLOCKED(ktw_close(ktw));
	end_waiting();
	note_close(wheel);
}

/* Moves a manual clock on, and runs the callbacks of a wheel that has no threads. */
static void drive(struct wheel *wheel)
{
	uint64_t time = manual_time += pick(200 * US);
	unsigned int max = pick(3);
	struct ktw *ktw;

	if (!may_use_wheel(wheel))
		return;
	if (manual) {
		ktw = hold_wheel(wheel);
		/* Another thread may have set a later time. */
		UNLOCKED(REQUIRE(!ktw_set_time(ktw, time) ||
				 ktw_now(ktw) > time));
		release_wheel(wheel);
	}
	ktw = wheel->ktw;
	if (wheel->owner && !this_callback)
		UNLOCKED(REQUIRE(ktw_dispatch(ktw, max) >= 0));
}

static void maintain(struct wheel *wheel)
{
	bool watch = wheel && wheel->owner && pick(2);
	struct ktw *ktw;

	/* A trim writes to timers, and some may have been freed just before the close. */
	if (!may_use_wheel(wheel) || wheel->closing)
		return;
	ktw = hold_wheel(wheel);
	wheel->trims++;
	UNLOCKED(REQUIRE(watch ? ktw_fd(ktw) >= 0 : !ktw_trim(ktw)));
	wheel->trims--;
	release_wheel(wheel);
}

static void begin_attaching(struct entry *entry, struct wheel *wheel)
{
	entry->wheel = wheel;
	entry->attaching = true;
}

static void end_attaching(struct entry *entry, struct wheel *wheel)
{
	entry->attaching = false;
	publish(&entry->attached);
	release_wheel(wheel);
}

/* The caller may use @wheel. @memory is that of an earlier timer, or NULL. */
static void initialise(struct entry *entry, struct wheel *wheel, void *memory)
{
	struct ktw *ktw = hold_wheel(wheel);
	unsigned int flags = pick(3) ? 0 : KTW_EXACT;
	bool is_retry = !pick(4);
	struct call call;
	int err;

	memory = memory ?: malloc(sizeof(struct ktw_retry));
	*entry = (struct entry){ memory, .is_retry = is_retry };
	begin_attaching(entry, wheel);
	call = begin_call(entry);
	UNLOCKED(err = is_retry ? ktw_retry_init(memory, ktw, &policy,
						 retry_fired, entry) :
				  ktw_timer_init(memory, ktw, flags,
						 timer_fired, entry));
	REQUIRE(!err);
	end_attaching(entry, wheel);
	end_call(&call);
}

static void attach(struct entry *entry, struct wheel *wheel)
{
	bool is_retry = entry->is_retry;
	void *memory = entry->memory;
	struct call call;
	struct ktw *ktw;
	int err;

	if (entry->wheel || entry->calls || entry->destroyed ||
	    !may_use_wheel(wheel))
		return;
	ktw = hold_wheel(wheel);
	call = begin_call(entry);
	begin_attaching(entry, wheel);
	UNLOCKED(err = is_retry ? ktw_retry_attach(memory, ktw) :
				  ktw_timer_attach(memory, ktw));
	REQUIRE(!err);
	end_attaching(entry, wheel);
	end_call(&call);
}

static void note_detach(const struct call *call, int err)
{
	struct entry *entry = call->entry;

	if (err == -EDEADLK) {
		REQUIRE(entry->running && !call->own);
		require_ring(entry->running);
	} else if (err == -EBUSY) {
		REQUIRE(!call->dead && !entry->wheel->owner &&
			entry->changes.begun != call->changes);
	} else if (err) {
		REQUIRE(err == -EINVAL && may_be_dead(entry));
	} else {
		REQUIRE(!call->dead && (call->own || !entry->running));
		entry->running = NULL;
		entry->wheel = NULL;
	}
}

/* One other call may overlap this, and then has the detached timer to itself. */
static void detach(struct entry *entry)
{
	bool is_retry = entry->is_retry;
	void *memory = entry->memory;
	struct call call;
	int err;

	if (!entry->wheel || entry->attaching || entry->detaching ||
	    entry->guests > 1)
		return;
	call = begin_call(entry);
	entry->guests -= !call.own;
	entry->detaching = true;
	if (call.own)
		this_callback->detaching_itself = true;
	begin_waiting(entry, NULL);
	UNLOCKED(err = is_retry ? ktw_retry_detach(memory) :
				  ktw_timer_detach(memory));
	end_waiting();
	if (call.own)
		this_callback->detaching_itself = false;
	entry->detaching = false;
	entry->guests += !call.own;
	note_detach(&call, err);
	end_call(&call);
}

static void start_retry(struct entry *entry, struct arming *arming)
{
	uint64_t first = pick(2) * (1 + pick(MS)), now = ledger_now();
	uint64_t give_up = pick(2) * (now + 2 * MS);
	void *memory = entry->memory;
	struct call call;
	int err;

	/* The clock of a manual wheel may be any way behind the ledger's. */
	call = begin_arming(entry, arming,
			    manual ? 0 : now + (first ?: policy.first_ns), 0);
	UNLOCKED(err = ktw_retry_start_with(memory, first, give_up));
	end_arming(&call, arming, err);
}

static void arm_timer(struct entry *entry, struct arming *arming)
{
	uint64_t delay = pick(8) ? pick(1 << (12 + pick(10))) : HOUR;
	uint64_t deadline = (ledger_now() + delay) / ARMINGS * ARMINGS +
			    (arming - entry->armings);
	uint64_t period = pick(5) ? 0 :
				    (300 * US + pick(MS)) / ARMINGS * ARMINGS;
	void *memory = entry->memory;
	struct call call = begin_arming(entry, arming, deadline, period);
	int err;

	UNLOCKED(err = period ? ktw_arm_every(memory, deadline, period) :
				ktw_arm_at(memory, deadline));
	end_arming(&call, arming, err);
}

static void arm(struct entry *entry)
{
	struct arming *arming = spare_arming(entry);

	if (arming)
		(entry->is_retry ? start_retry : arm_timer)(entry, arming);
}

static void set_slack(struct entry *entry)
{
	struct call call = begin_call(entry);
	uint64_t slack = pick(2) * pick(MS);
	bool is_retry = entry->is_retry;
	void *memory = entry->memory;
	int err;

	UNLOCKED(err = is_retry ? ktw_retry_set_slack(memory, slack) :
				  ktw_timer_set_slack(memory, slack));
	check_error(&call, err);
	end_call(&call);
}

static void cancel(struct entry *entry)
{
	struct call call = begin_change(entry);
	bool is_retry = entry->is_retry, was_pending;
	void *memory = entry->memory;

	UNLOCKED(was_pending = is_retry ? ktw_retry_ack(memory) :
					  ktw_cancel(memory));
	note_cancel(&call, was_pending);
	end_change(&call);
}

static void cancel_sync(struct entry *entry)
{
	void *memory = entry->memory;
	struct call call;
	bool was_pending;

	if (entry->is_retry)
		return;
	call = begin_change(entry);
	begin_waiting(entry, NULL);
	UNLOCKED(was_pending = ktw_cancel_sync(memory));
	end_waiting();
	note_cancel(&call, was_pending);
	note_synchronous_cancel(&call, false);
	end_change(&call);
}

static void destroy(struct entry *entry)
{
	struct call call = begin_change(entry);
	bool is_retry = entry->is_retry;
	void *memory = entry->memory;

	entry->destroys++;
	begin_waiting(entry, NULL);
	UNLOCKED(is_retry ? ktw_retry_destroy(memory) :
			    ktw_timer_destroy(memory));
	end_waiting();
	note_synchronous_cancel(&call, true);
	entry->destroyed = true;
	entry->running = NULL;
	end_change(&call);
}

static void inspect(struct entry *entry)
{
	void *memory = entry->memory, *data;
	struct call call;
	struct ktw *ktw;
	bool pending;

	if (entry->is_retry)
		return;
	call = begin_call(entry);
	UNLOCKED(pending = ktw_pending(memory); ktw = ktw_timer_wheel(memory);
		 data = ktw_timer_data(memory));
	check_pending(&call, entry->changes.begun == call.changes, pending);
	if (call.dead || call.detached)
		REQUIRE(!ktw);
	else if (!may_be_off_its_wheel(entry))
		REQUIRE(ktw == entry->wheel->ktw);
	if (call.dead || !may_be_dead(entry))
		REQUIRE(data == (call.dead ? NULL : entry));
	end_call(&call);
}

/* Returns the memory of a timer that no call is using, to be freed or used again. */
static void *take_memory(struct entry *entry)
{
	void *memory = entry->memory;

	observe(&entry->used);
	if (is_orphan(entry))
		observe(&entry->wheel->ended);
	entry->memory = NULL;
	return memory;
}

#endif /* SELFTESTS_LEDGER_CALLS_H */
