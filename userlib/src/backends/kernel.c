// SPDX-License-Identifier: MIT
/*
 * The process's half of the protocol for the two queues.
 *
 * A timer's shared deadline says whether the backend still holds it: that
 * becomes KTW_NEVER when the timer is cancelled or falls due. So ids from any
 * list may be out of date, and are checked against it.
 */
#include "../due.h"
#include "device.h"

#define ENTRIES KTWHEEL_QUEUE_ENTRIES

/* The furthest ahead that the kernel is asked to look for future armings. */
#define MAX_LOOK_DELAY_NS (50 * KTW_MSEC)

/* Whether a timer that is queued in time for @look will not be late. */
static inline bool looks_by(uint64_t look, uint64_t due)
{
	return look <= due && look != KTWHEEL_LOOKING;
}

static inline uint64_t due_time(const struct timer *timer)
{
	return ktwheel_round(timer->node.deadline, timer->node.grain);
}

static noinline int drain(struct ktw *wheel, uint64_t again)
{
	struct kernel *kernel = kernel_of(wheel);
	int err = device_call(wheel, KTWHEEL_IOC_DRAIN, &again);

	if (!err)
		kernel->look_by = KTW_NEVER;
	return err;
}

/*
 * Drains for a timer that is @due before the kernel would look. If such timers
 * come often, asks for a look half-way to it, so that the next need no call.
 */
static int drain_for(struct ktw *wheel, uint64_t due)
{
	struct kernel *kernel = kernel_of(wheel);
	uint64_t now = wheel_time(wheel), since = now - kernel->last_drain;
	uint64_t delay = due > now ? (due - now) / 2 : 0;

	delay = min_u64(delay, MAX_LOOK_DELAY_NS);
	kernel->last_drain = now;
	return drain(wheel, since < delay ? ktwheel_round(now + delay,
							  wheel->tick_shift) :
					    KTW_NEVER);
}

static noinline int make_room(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->queues;
	int err = 0;

	/* The kernel has read the entries before the head that it stored. */
	if (kernel->arm_tail - LOAD(queues->arm_head, ACQUIRE) == ENTRIES)
		err = drain(wheel, LOAD(queues->look_ns, RELAXED));
	kernel->arm_end = LOAD(queues->arm_head, ACQUIRE) + ENTRIES;
	return err;
}

/* There must be room. Returns the time of the look that will take the entry. */
static __always_inline uint64_t append(struct kernel *kernel,
				       const struct timer *timer)
{
	struct ktwheel_queues *queues = kernel->queues;
	uint32_t tail = kernel->arm_tail++;

	queues->arms[tail % ENTRIES] = (struct ktwheel_arm_entry){
		timer->node.id,
		timer->node.grain,
	};
	/* Either the kernel's look sees this tail, or this sees that look. */
	STORE(queues->arm_tail, tail + 1, SEQ_CST);
	return LOAD(queues->look_ns, SEQ_CST);
}

/* Queues a timer, and notes if the kernel has to be called to look by @due. */
static int enqueue(struct ktw *wheel, struct timer *timer, uint64_t due)
{
	struct kernel *kernel = kernel_of(wheel);
	int err = kernel->arm_tail == kernel->arm_end ? make_room(wheel) : 0;

	if (err)
		return err;
	timer_set_flags(timer, timer_flags(timer) & ~TIMER_NEW_GRAIN);
	if (!looks_by(append(kernel, timer), due))
		kernel->look_by = min_u64(kernel->look_by, due);
	return 0;
}

/* Calls the kernel if it would otherwise look too late. */
static int ensure_look(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);

	if (likely(kernel->look_by == KTW_NEVER))
		return 0;
	if (!looks_by(LOAD(kernel->queues->look_ns, SEQ_CST), kernel->look_by))
		return drain_for(wheel, kernel->look_by);
	kernel->look_by = KTW_NEVER;
	return 0;
}

static void near_reset(struct near_timers *near)
{
	near->count = 0;
	near->deadline = KTW_NEVER;
	near->due = KTW_NEVER;
}

static inline void near_add(struct near_timers *near, const struct timer *timer,
			    uint64_t due)
{
	near->ids[near->count++] = timer->node.id;
	near->deadline = min_u64(near->deadline, timer->node.deadline);
	near->due = min_u64(near->due, due);
}

static inline uint64_t shared_deadline(struct ktw *wheel, uint32_t id)
{
	return LOAD(kernel_timer(wheel, id)->deadline_ns, RELAXED);
}

/* The same for an id that a trim may have taken out of use since it was listed. */
static inline uint64_t listed_deadline(struct ktw *wheel, uint32_t id)
{
	return id < wheel->ids.used ? shared_deadline(wheel, id) : KTW_NEVER;
}

static inline struct timer *timer_by_id(const struct ktw *wheel, uint32_t id)
{
	return ids_entry(&wheel->ids, id)->timer;
}

/* Takes a timer from the kernel, which will drop it if it still has it filed. */
static inline struct timer *take_timer(struct ktw *wheel, uint32_t id)
{
	STORE(kernel_timer(wheel, id)->deadline_ns, KTW_NEVER, RELAXED);
	return timer_by_id(wheel, id);
}

/* Makes the near timers due whose deadlines have passed, and keeps the others. */
static noinline void collect_near(struct ktw *wheel, uint64_t now)
{
	struct near_timers *near = &kernel_of(wheel)->near;
	uint64_t look = LOAD(kernel_of(wheel)->queues->look_ns, RELAXED);
	uint32_t count = near->count, i;

	near_reset(near);
	for (i = 0; i < count; i++) {
		uint32_t id = near->ids[i];
		uint64_t deadline = listed_deadline(wheel, id), due;
		struct timer *timer;

		if (deadline >= KTWHEEL_END_OF_TIME)
			continue;
		timer = timer_by_id(wheel, id);
		due = due_time(timer);
		if (deadline > now) {
			if (!wheel->watched || due <= look)
				near_add(near, timer, due);
		} else if (due <= now && timer->node.due < due) {
			/* Its tick has passed, so it may belong before others. */
			due_add_in_order(wheel, take_timer(wheel, id), now);
		} else {
			due_add(wheel, take_timer(wheel, id), now);
		}
	}
}

/* Leaves the near timers to the kernel, which must then be called. */
static int hand_over_near(struct ktw *wheel)
{
	struct near_timers *near = &kernel_of(wheel)->near;
	uint32_t i;

	for (i = 0; i < near->count && !wheel->watched; i++) {
		struct timer *timer;
		int err;

		if (listed_deadline(wheel, near->ids[i]) >= KTWHEEL_END_OF_TIME)
			continue;
		timer = timer_by_id(wheel, near->ids[i]);
		err = enqueue(wheel, timer, due_time(timer));
		if (err)
			return err;
	}
	near_reset(near);
	return 0;
}

static int kernel_flush(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);
	int err = hand_over_near(wheel);

	if (err || kernel->arm_tail == LOAD(kernel->queues->arm_head, RELAXED))
		return err;
	return drain(wheel, KTW_NEVER);
}

/* Empties the full list of near timers, for one more that is @due. */
static int make_near_room(struct ktw *wheel, uint64_t now, uint64_t due)
{
	struct near_timers *near = &kernel_of(wheel)->near;

	/* The kernel would take overdue timers as they come, and not in order. */
	if (!wheel->watched && !wheel->dispatching && near->deadline <= now)
		collect_near(wheel, now);
	if (near->count < NEAR_TIMERS)
		return 0;
	due = min_u64(due, near->due);
	return hand_over_near(wheel) ?: drain_for(wheel, due);
}

/* Files a timer that is @due by the kernel's next look, or may be overdue. */
static noinline int file_near(struct ktw *wheel, struct timer *timer,
			      uint64_t due)
{
	struct kernel *kernel = kernel_of(wheel);
	struct near_timers *near = &kernel->near;
	uint64_t now = wheel_arming_time(wheel), look_by = due;
	int err = 0;

	if (timer->node.deadline <= now) {
		due = timer->node.deadline;
		look_by = now;
		if (!(timer_flags(timer) & TIMER_EXACT))
			look_by += min_u64(wheel->info.tick_ns,
					   MAX_OVERDUE_WAIT_NS);
	} else if (!(timer_flags(timer) & TIMER_EXACT)) {
		look_by = max_u64(due, timer->node.deadline +
					       wheel->info.tick_ns - 1);
	}
	if (wheel->watched)
		err = enqueue(wheel, timer, look_by);
	if (!err && unlikely(near->count == NEAR_TIMERS))
		err = make_near_room(wheel, now, due);
	/* Making room may have found this very timer due. */
	if (err || timer_flags(timer) & TIMER_DUE)
		return err;

	/* One that is armed overdue falls due now, behind those before it. */
	timer->node.due = now;
	if (!(timer_flags(timer) & TIMER_EXACT))
		wheel_note_order(wheel, timer);
	near_add(near, timer, due);
	return wheel->dispatching ? 0 : ensure_look(wheel);
}

/* The general case of kernel_queue(). */
static noinline int file_slowly(struct ktw *wheel, struct timer *timer)
{
	uint64_t look = LOAD(kernel_of(wheel)->queues->look_ns, RELAXED);
	uint64_t due = due_time(timer);

	if (due >= KTWHEEL_END_OF_TIME)
		return 0;
	if (due <= look || look == KTWHEEL_LOOKING)
		return file_near(wheel, timer, due);
	return enqueue(wheel, timer, due) ?: ensure_look(wheel);
}

int kernel_queue(struct ktw *wheel, struct timer *timer)
{
	struct kernel *kernel = kernel_of(wheel);
	uint64_t deadline = timer->node.deadline;

	if (unlikely(deadline <= LOAD(kernel->queues->look_ns, RELAXED) ||
		     kernel->arm_tail == kernel->arm_end))
		return file_slowly(wheel, timer);
	if (likely(looks_by(append(kernel, timer), deadline)))
		return 0;
	/* The kernel is looking at this very moment, on another CPU. */
	return drain(wheel, KTW_NEVER);
}

static int kernel_file(struct ktw *wheel, struct timer *timer)
{
	struct ktwheel_shared_timer *shared =
		kernel_timer(wheel, timer->node.id);
	uint64_t deadline = timer->node.deadline;
	uint64_t old = LOAD(shared->deadline_ns, RELAXED);
	unsigned int flags = timer_flags(timer);

	/* Slack must not delay a timer that is moved to a time that has passed. */
	if (flags & TIMER_SLACK && deadline < LOAD(shared->filed_ns, RELAXED) &&
	    deadline <= wheel_arming_time(wheel)) {
		STORE(shared->deadline_ns, deadline, RELAXED);
		return file_near(wheel, timer, deadline);
	}
	/* Only an entry in the arm queue tells the kernel of a grain. */
	if (flags & TIMER_NEW_GRAIN) {
		STORE(shared->deadline_ns, deadline, RELAXED);
		return file_slowly(wheel, timer);
	}
	if (deadline < old)
		return kernel_bring_forward(wheel, timer, deadline);
	kernel_postpone(wheel, timer, deadline);
	return 0;
}

static void kernel_cancel(struct ktw *wheel, struct timer *timer)
{
	kernel_postpone(wheel, timer, KTW_NEVER);
}

/* The kernel knows only the id, so a cancelled timer's memory is free already. */
static void kernel_forget(struct ktw *wheel, struct timer *timer)
{
}

/*
 * Queues a timer whose expiry is out of date. Returns whether that called the
 * kernel, which may then have been left timers that are due.
 */
static noinline bool queue_again(struct ktw *wheel, uint32_t id)
{
	uint64_t calls = wheel->syscalls;

	kernel_queue(wheel, timer_by_id(wheel, id));
	return wheel->syscalls != calls;
}

/* Takes the expiry queue, which must hold an entry. Sets @more if it may refill. */
static void collect_expired(struct ktw *wheel, int *more)
{
	struct ktwheel_queues *queues = kernel_of(wheel)->queues;
	uint32_t head = LOAD(queues->expiry_head, RELAXED);
	uint32_t tail = LOAD(queues->expiry_tail, ACQUIRE);
	uint64_t now = wheel_time(wheel);

	/* The last entries may have come after the clock was read. */
	if (unlikely(queues->expiries[(tail - 1) % ENTRIES].fired_ns > now))
		now = wheel_read_clock(wheel);
	do {
		const struct ktwheel_expiry_entry *entry =
			&queues->expiries[head % ENTRIES];
		uint32_t id = entry->id;
		uint64_t fired = entry->fired_ns, deadline;

		if (unlikely(id >= wheel->ids.used))
			continue;
		deadline = shared_deadline(wheel, id);
		if (likely(deadline <= fired && fired <= now))
			due_add(wheel, take_timer(wheel, id), fired);
		/* It has been moved since, or the clock set back. */
		else if (deadline != KTW_NEVER && queue_again(wheel, id))
			*more = *more ?: 1;
	} while (++head != tail);
	STORE(queues->expiry_head, head, RELEASE);
}

/* Takes the timers of the next tick early, which spares the program a wake-up. */
static noinline void collect_upcoming(struct ktw *wheel, uint64_t now)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->queues;
	uint64_t latest = LOAD(queues->upcoming_ns, RELAXED);
	uint32_t count, i;

	if (latest == kernel->hint_used)
		return;
	kernel->hint_used = latest;
	count = LOAD(queues->upcoming_count, RELAXED);
	for (i = 0; i < min_u64(count, KTWHEEL_UPCOMING_MAX); i++) {
		uint32_t id = LOAD(queues->upcoming[i], RELAXED);

		if (listed_deadline(wheel, id) <= now)
			due_add(wheel, take_timer(wheel, id), now);
	}
}

static bool expiries_unread(const struct ktwheel_queues *queues)
{
	return LOAD(queues->backlog, ACQUIRE) ||
	       LOAD(queues->expiry_tail, RELAXED) !=
		       LOAD(queues->expiry_head, RELAXED);
}

/* Returns whether the kernel has more to give than is in the queue, or an error. */
static int catch_up(struct ktw *wheel, uint64_t until, bool spin)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->queues;
	bool sleep = until && !due_count(wheel);

	if (!sleep || kernel->near.count) {
		uint64_t now = wheel_read_clock(wheel);

		/* A time read before the look shows that nothing is missing. */
		if (!sleep || now >= kernel->near.deadline)
			return LOAD(queues->look_ns, ACQUIRE) <= now ||
			       LOAD(queues->backlog, ACQUIRE);
	}
	return hand_over_near(wheel) ?: device_collect(wheel, until, spin);
}

static int kernel_collect(struct ktw *wheel, unsigned int max, uint64_t until,
			  bool spin)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->queues;
	uint64_t before = wheel->due.added, now;
	int more = catch_up(wheel, until, spin);
	bool unasked;

	for (;;) {
		if (LOAD(queues->expiry_tail, RELAXED) !=
		    LOAD(queues->expiry_head, RELAXED))
			collect_expired(wheel, &more);
		if (likely(more <= 0) || due_count(wheel) >= max)
			break;
		more = device_collect(wheel, 0, false);
	}
	if (unlikely(more))
		return more < 0 ? more : 0;

	unasked = wheel->due.added == before && !until;
	now = wheel_time(wheel);
	if (now >= kernel->near.deadline)
		collect_near(wheel, now);
	if (now >= LOAD(queues->upcoming_ns, RELAXED))
		collect_upcoming(wheel, now);
	if (wheel->due.added != before) {
		wheel_note_dispatch(wheel, unasked && wheel->watched);
		STORE(queues->flags,
		      wheel_patient(wheel) ? KTWHEEL_QUEUES_PATIENT : 0,
		      RELAXED);
	}
	return 0;
}

static void kernel_wake(struct ktw *wheel)
{
	device_call(wheel, KTWHEEL_IOC_NOTIFY, NULL);
}

static int kernel_settle(struct ktw *wheel, bool unfinished)
{
	if (unlikely(unfinished) &&
	    (due_count(wheel) || expiries_unread(kernel_of(wheel)->queues)))
		kernel_wake(wheel);
	return ensure_look(wheel);
}

static uint64_t kernel_next(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);
	uint64_t next = LOAD(kernel->queues->look_ns, ACQUIRE);

	if (expiries_unread(kernel->queues))
		return wheel_time(wheel);
	/* The kernel is cascading, which the program need not wake for. */
	if (next <= wheel_time(wheel))
		device_call(wheel, KTWHEEL_IOC_NEXT, &next);
	next = min_u64(min_u64(next, kernel->look_by), kernel->near.due);
	return next < KTWHEEL_END_OF_TIME ? next : KTW_NEVER;
}

/* Has the kernel drop a cancelled timer at its next look, if it has that filed. */
static int queue_drop(struct ktw *wheel, uint32_t id, unsigned int grain)
{
	struct timer stand_in = { .node = { .id = id, .grain = grain } };

	if (LOAD(kernel_timer(wheel, id)->filed_ns, RELAXED) == KTW_NEVER)
		return 0;
	return enqueue(wheel, &stand_in, KTW_NEVER);
}

static int kernel_retire(struct ktw *wheel, uint32_t id, struct timer *timer)
{
	bool held = shared_deadline(wheel, id) != KTW_NEVER;

	STORE(kernel_timer(wheel, id)->deadline_ns, KTW_NEVER, RELAXED);
	return (held ? kernel_file(wheel, timer) : 0) ?:
							queue_drop(wheel, id, 0);
}

/* Has the kernel drop the cancelled timers now, so that it is idle afterwards. */
static void kernel_cleared(struct ktw *wheel)
{
	uint32_t id;

	kernel_flush(wheel);
	for (id = 0; id < wheel->ids.used; id++) {
		const struct timer *timer = timer_by_id(wheel, id);

		queue_drop(wheel, id, timer ? timer->node.grain : 0);
	}
	drain(wheel, KTW_NEVER);
	/* A timer thread empties the expiry queue itself. */
	if (!wheel->threads)
		kernel_collect(wheel, UINT32_MAX, 0, false);
}

static int kernel_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct kernel *kernel = kernel_of(wheel);

	kernel->look_by = KTW_NEVER;
	kernel->hint_used = KTW_NEVER;
	near_reset(&kernel->near);
	return device_open(wheel, options);
}

const struct backend kernel_backend = {
	.size = sizeof(struct kernel),
	.access = ACCESS_KERNEL,
	.open = kernel_open,
	.close = device_close,
	.reserve = device_reserve,
	.trim = device_trim,
	.retire = kernel_retire,
	.file = kernel_file,
	.cancel = kernel_cancel,
	.forget = kernel_forget,
	.cleared = kernel_cleared,
	.collect = kernel_collect,
	.settle = kernel_settle,
	.wake = kernel_wake,
	.drive = device_drive,
	.dismiss = device_dismiss,
	.next = kernel_next,
	.flush = kernel_flush,
	.set_budget = device_set_budget,
	.stats = device_stats,
};
