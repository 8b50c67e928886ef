// SPDX-License-Identifier: MIT
/* Running timers in the caller's event loop. */
#include <limits.h>

#include "internal.h"

static unsigned int run_records(struct ktw *wheel, unsigned int count)
{
	const struct ktwheel_record *record = wheel->records;
	unsigned int ran = 0;

	for (; count-- && !wheel->closed; record++) {
		struct timer *timer = record_claim(wheel, record);
		struct ktw_expiry expiry = {
			.deadline_ns = record->deadline_ns,
			.fired_ns = record->fired_ns,
			.count = record->count,
		};

		wheel->unhandled = count;
		if (!timer)
			continue;
		if (timer->state == TIMER_QUEUED) {
			timer_set_state(timer, TIMER_IDLE);
			wheel->gate->pending--;
		}
		timer->callback((struct ktw_timer *)timer, &expiry,
				timer->data);
		ran++;
		/* The callback may have forked, and this may be the child. */
		if (unlikely(wheel->gate->state == GATE_FORKED))
			break;
	}
	return ran;
}

static bool wheel_gone(const struct ktw *wheel)
{
	return wheel->closed || wheel->gate->state == GATE_FORKED;
}

static void file_deferred(struct ktw *wheel)
{
	while (wheel->first_deferred != NO_ID) {
		struct timer *timer;

		timer = wheel->slots[slot_pop_deferred(wheel)].timer;
		if (timer && timer->state == TIMER_DEFERRED)
			timer_file(timer);
	}
}

/*
 * Waits for records and handles all that were due by then, adding the callbacks
 * to @ran. Returns whether there were any records, or an error.
 */
static int run_round(struct ktw *wheel, unsigned int max, uint64_t until,
		     unsigned int *ran)
{
	bool any = false;
	int wanted, count;

	wheel->due_by = 0;
	wheel->dispatching = true;
	do {
		wanted = (int)min_u64(max - *ran, FETCH_RECORDS);
		count = wheel_fetch(wheel, wanted, any ? 0 : until,
				    &wheel->due_by);
		if (count <= 0)
			break;
		any = true;
		*ran += run_records(wheel, count);
	} while (count == wanted && *ran < max && !wheel_gone(wheel));
	wheel->dispatching = false;

	if (!wheel_gone(wheel))
		file_deferred(wheel);
	return count < 0 ? count : any;
}

static int run(struct ktw *wheel, unsigned int max, uint64_t until)
{
	unsigned int ran = 0;
	int ret;

	if (wheel->gate->state != GATE_OPEN)
		return wheel->gate->state == GATE_FORKED ? -ECHILD : -EBUSY;
	if (wheel->dispatching)
		return -EDEADLK;

	do
		ret = run_round(wheel, max, until, &ran);
	while (ret > 0 && !ran);

	if (wheel->closed)
		wheel_free(wheel);
	else if (!wheel_gone(wheel))
		wheel->backend->settle(wheel);
	return ran ? (int)ran : ret;
}

int ktw_dispatch(struct ktw *wheel, unsigned int max)
{
	return run(wheel, max && max < INT_MAX ? max : INT_MAX, 0);
}

int ktw_wait(struct ktw *wheel, uint64_t until_ns)
{
	return run(wheel, INT_MAX, until_ns);
}

int ktw_fd(struct ktw *wheel)
{
	int err = 0;

	if (wheel->gate->state != GATE_OPEN)
		return wheel->gate->state == GATE_FORKED ? -ECHILD : -EBUSY;
	if (!wheel->watched) {
		wheel->watched = true;
		err = wheel->backend->settle(wheel);
	}
	return err ? err : wheel->fd;
}

uint64_t ktw_next(struct ktw *wheel)
{
	uint64_t next;

	if (wheel_lock(wheel))
		return KTW_NEVER;
	if (!wheel->gate->pending)
		next = KTW_NEVER;
	else if (wheel->unhandled || wheel->first_deferred != NO_ID ||
		 (wheel->threads && threads_backlog(wheel)))
		next = ktw_now(wheel);
	else
		next = wheel->backend->next(wheel);
	wheel_unlock(wheel);
	return next < KTWHEEL_END_OF_TIME ? next : KTW_NEVER;
}

int ktw_timeout_ms(struct ktw *wheel)
{
	uint64_t next = ktw_next(wheel), now;

	if (next == KTW_NEVER)
		return -1;
	now = ktw_now(wheel);
	if (next <= now)
		return 0;
	return (int)min_u64((next - now + KTW_MSEC - 1) / KTW_MSEC, INT_MAX);
}
