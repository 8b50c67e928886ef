// SPDX-License-Identifier: MIT
/*
 * The process's half of the protocol for the arm queue and the expiry queue.
 *
 * The kernel drains the arm queue in each of its passes, and announces the time of the
 * next pass in look_ns. drain() makes it do so now, by an ioctl.
 *
 * A timer's shared deadline is set to KTW_NEVER when the timer is cancelled or moved to
 * the due queue. An id in any list may be out of date, so each is checked against that
 * deadline before it is used.
 */
#include "../due.h"
#include "kernel.h"

#define ENTRIES KTWHEEL_QUEUE_ENTRIES

/* drain_for() asks for an extra pass at most this far ahead. */
#define MAX_EXTRA_PASS_DELAY_NS (50 * KTW_MSEC)

/* Whether the pass announced for @next_pass is soon enough for a timer that is @due. */
static inline bool pass_is_in_time(uint64_t next_pass, uint64_t due)
{
	return next_pass <= due && next_pass != KTWHEEL_LOOKING;
}

static inline uint64_t due_time(const struct timer *timer)
{
	return ktwheel_round(timer->node.deadline, timer->node.grain);
}

/*
 * Passes on the @result of a call that drains the arm queue, as collecting and waiting
 * also do. If the call succeeded, no pass is owed any more.
 */
static inline int note_drained(struct ktw *wheel, int result)
{
	if (result >= 0)
		kernel_of(wheel)->pass_by = KTW_NEVER;
	return result;
}

/* Drains, and asks for one more pass at @extra_pass unless that is KTW_NEVER. */
static noinline int drain(struct ktw *wheel, uint64_t extra_pass)
{
	return note_drained(wheel,
			    device_call(wheel, KTWHEEL_IOC_DRAIN, &extra_pass));
}

/*
 * Drains for a timer that is @due before the kernel's next pass. If the last such drain
 * was recent, more of these timers are likely to follow. It then asks for an extra pass
 * half-way to @due, which will take them without another system call.
 */
static int drain_for(struct ktw *wheel, uint64_t due)
{
	struct kernel *kernel = kernel_of(wheel);
	uint64_t now = wheel_time(wheel), since = now - kernel->last_drain;
	uint64_t delay = due > now ? (due - now) / 2 : 0;

	delay = min_u64(delay, MAX_EXTRA_PASS_DELAY_NS);
	kernel->last_drain = now;
	return drain(wheel, since < delay ? ktwheel_round(now + delay,
							  wheel->tick_shift) :
					    KTW_NEVER);
}

static noinline int make_arm_queue_room(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->device.queues;
	int err = 0;

	/* The acquire ensures that the kernel has read the entries before its head. */
	if (kernel->arm_tail - LOAD(queues->arm_head, ACQUIRE) == ENTRIES)
		err = drain(wheel, LOAD(queues->look_ns, RELAXED));
	kernel->arm_end = LOAD(queues->arm_head, ACQUIRE) + ENTRIES;
	return err;
}

/*
 * Adds a timer to the arm queue, which must have room. Returns the time of the pass
 * that will take the entry.
 */
static __always_inline uint64_t append(struct kernel *kernel,
				       const struct timer *timer)
{
	struct ktwheel_queues *queues = kernel->device.queues;
	uint32_t tail = kernel->arm_tail++;

	queues->arms[tail % ENTRIES] = (struct ktwheel_arm_entry){
		timer->node.id,
		timer->node.grain,
	};
	/* Either a pass sees this tail, or this load sees that the pass has begun. */
	return STORE_THEN_LOAD(queues->arm_tail, tail + 1, queues->look_ns);
}

/* Queues a timer. If no pass would take it by @due, notes that for ensure_pass(). */
static int enqueue(struct ktw *wheel, struct timer *timer, uint64_t due)
{
	struct kernel *kernel = kernel_of(wheel);
	int err = kernel->arm_tail == kernel->arm_end ?
			  make_arm_queue_room(wheel) :
			  0;

	if (err)
		return err;
	timer_set_flags(timer, timer_flags(timer) & ~TIMER_NEW_GRAIN);
	if (!pass_is_in_time(append(kernel, timer), due))
		kernel->pass_by = min_u64(kernel->pass_by, due);
	return 0;
}

/* Drains if a queued timer is due before the next pass. */
static inline int ensure_pass(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);

	if (likely(kernel->pass_by == KTW_NEVER))
		return 0;
	if (!pass_is_in_time(LOAD(kernel->device.queues->look_ns, SEQ_CST),
			     kernel->pass_by))
		return drain_for(wheel, kernel->pass_by);
	kernel->pass_by = KTW_NEVER;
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

/* Like shared_deadline(), for an id that a trim may since have taken out of use. */
static inline uint64_t listed_deadline(struct ktw *wheel, uint32_t id)
{
	return id < wheel->ids.used ? shared_deadline(wheel, id) : KTW_NEVER;
}

static inline struct timer *timer_by_id(const struct ktw *wheel, uint32_t id)
{
	return ids_entry(&wheel->ids, id)->timer;
}

/* Cancels a timer in the kernel, because it is about to join the due queue. */
static inline struct timer *take_timer(struct ktw *wheel, uint32_t id)
{
	STORE(kernel_timer(wheel, id)->deadline_ns, KTW_NEVER, RELAXED);
	return timer_by_id(wheel, id);
}

/*
 * Moves the near timers whose deadlines have passed to the due queue. The others stay
 * listed, unless they have been postponed and the kernel already knows of them.
 */
static noinline void collect_near(struct ktw *wheel, uint64_t now)
{
	struct near_timers *near = &kernel_of(wheel)->near;
	uint64_t next_pass = LOAD(device_of(wheel)->queues->look_ns, RELAXED);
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
			if (!wheel->watched || due <= next_pass)
				near_add(near, timer, due);
		} else if (due <= now && timer->node.due < due) {
			/* Its tick has passed, so it may have to precede other due timers. */
			due_add_in_order(wheel, take_timer(wheel, id), now);
		} else {
			due_add(wheel, take_timer(wheel, id), now);
		}
	}
}

/*
 * Empties the list of near timers into the arm queue. On a watched wheel they are there
 * already. The caller must then make a system call that takes the queue.
 */
static int queue_near_timers(struct ktw *wheel)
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
	int err = queue_near_timers(wheel);

	if (err ||
	    kernel->arm_tail == LOAD(kernel->device.queues->arm_head, RELAXED))
		return err;
	return drain(wheel, KTW_NEVER);
}

/* Makes room in the full list of near timers for one that is @due. */
static int make_near_room(struct ktw *wheel, uint64_t now, uint64_t due)
{
	struct near_timers *near = &kernel_of(wheel)->near;

	/* The kernel would take overdue timers as they come, and not in order. */
	if (!wheel->watched && !wheel->dispatching && near->deadline <= now)
		collect_near(wheel, now);
	if (near->count < NEAR_TIMERS)
		return 0;
	due = min_u64(due, near->due);
	return queue_near_timers(wheel) ?: drain_for(wheel, due);
}

/* Arms a timer that is @due by the kernel's next pass, or may be overdue. */
static noinline int arm_near(struct ktw *wheel, struct timer *timer,
			     uint64_t due)
{
	struct kernel *kernel = kernel_of(wheel);
	struct near_timers *near = &kernel->near;
	uint64_t now = wheel_arming_time(wheel), pass_by = due;
	int err = 0;

	if (timer->node.deadline <= now) {
		due = timer->node.deadline;
		pass_by = now;
		if (!(timer_flags(timer) & TIMER_EXACT))
			pass_by += wheel_overdue_wait(wheel);
	} else if (!(timer_flags(timer) & TIMER_EXACT)) {
		pass_by = max_u64(due, timer->node.deadline +
					       wheel->info.tick_ns - 1);
	}
	if (wheel->watched)
		err = enqueue(wheel, timer, pass_by);
	if (!err && unlikely(near->count == NEAR_TIMERS))
		err = make_near_room(wheel, now, due);
	/* Making room may have found this very timer due. */
	if (err || timer_flags(timer) & TIMER_DUE)
		return err;

	/*
	 * Note when it was armed. collect_near() can then tell a timer that was armed
	 * overdue, which falls due now and so goes behind those that are due already.
	 */
	timer->node.due = now;
	if (!(timer_flags(timer) & TIMER_EXACT))
		wheel_note_order(wheel, timer);
	near_add(near, timer, due);
	return wheel->dispatching ? 0 : ensure_pass(wheel);
}

/* What kernel_queue() does if the timer may be near or the arm queue may be full. */
static noinline int queue_slowly(struct ktw *wheel, struct timer *timer)
{
	uint64_t next_pass = LOAD(device_of(wheel)->queues->look_ns, RELAXED);
	uint64_t due = due_time(timer);

	if (due >= KTWHEEL_END_OF_TIME)
		return 0;
	if (due <= next_pass || next_pass == KTWHEEL_LOOKING)
		return arm_near(wheel, timer, due);
	return enqueue(wheel, timer, due) ?: ensure_pass(wheel);
}

int kernel_queue(struct ktw *wheel, struct timer *timer)
{
	struct kernel *kernel = kernel_of(wheel);
	uint64_t deadline = timer->node.deadline;

	if (unlikely(deadline <=
			     LOAD(kernel->device.queues->look_ns, RELAXED) ||
		     kernel->arm_tail == kernel->arm_end))
		return queue_slowly(wheel, timer);
	if (likely(pass_is_in_time(append(kernel, timer), deadline)))
		return 0;
	/* A pass has just begun on another CPU, and may have missed the entry. */
	return drain(wheel, KTW_NEVER);
}

static int kernel_arm(struct ktw *wheel, struct timer *timer)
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
		return arm_near(wheel, timer, deadline);
	}
	/* Only an entry in the arm queue tells the kernel of a grain. */
	if (flags & TIMER_NEW_GRAIN) {
		STORE(shared->deadline_ns, deadline, RELAXED);
		return queue_slowly(wheel, timer);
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

/* The kernel knows only a timer's id, so it never touches the timer's memory. */
static void kernel_remove(struct ktw *wheel, struct timer *timer)
{
}

/*
 * Whether the kernel may have timers that are due by @now and not yet in the expiry
 * queue. @now must have been read before this call. A wait that failed or was cancelled
 * may have queued timers that look_ns does not cover, which pass_by then does.
 */
static inline bool kernel_is_behind(struct ktw *wheel, uint64_t now)
{
	const struct kernel *kernel = kernel_of(wheel);
	const struct ktwheel_queues *queues = kernel->device.queues;

	return LOAD(queues->look_ns, ACQUIRE) <= now ||
	       LOAD(queues->backlog, ACQUIRE) || kernel->pass_by <= now;
}

/*
 * Queues a timer whose entry in the expiry queue is out of date. Returns whether the
 * caller must collect again. It must after a system call, which may have handed the
 * kernel near timers that are already due. It also must if the kernel's next pass is
 * overdue, as it is during a long cascade, because this timer may be waiting for it.
 */
static noinline bool queue_again(struct ktw *wheel, uint32_t id)
{
	uint64_t calls = wheel->syscalls;

	kernel_queue(wheel, timer_by_id(wheel, id));
	return wheel->syscalls != calls ||
	       kernel_is_behind(wheel, wheel_time(wheel));
}

/*
 * Moves the timers in the expiry queue, which must not be empty, to the due queue. Sets
 * @more if the kernel may have further expiries as a result.
 */
static void collect_expired(struct ktw *wheel, int *more)
{
	struct ktwheel_queues *queues = device_of(wheel)->queues;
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
		/* The timer has been postponed since, or the clock was set back. */
		else if (deadline != KTW_NEVER && queue_again(wheel, id))
			*more = *more ?: 1;
	} while (++head != tail);
	STORE(queues->expiry_head, head, RELEASE);
}

/*
 * Takes the timers that the kernel has listed for its next pass, once their deadlines
 * have passed. That pass then has no reason to wake the program.
 */
static noinline void collect_upcoming(struct ktw *wheel, uint64_t now)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->device.queues;
	uint64_t latest = LOAD(queues->upcoming_ns, RELAXED);
	uint32_t count, i;

	if (latest == kernel->upcoming_seen)
		return;
	kernel->upcoming_seen = latest;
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

/*
 * Fills the due queue from the expiry queue, the near timers and the upcoming ones.
 * @more is positive if the kernel must be called for further expiries, and negative if
 * the last call failed. @waited is set if the caller is not a dispatch.
 */
static __always_inline int collect_all(struct ktw *wheel, unsigned int max,
				       int more, bool waited)
{
	struct kernel *kernel = kernel_of(wheel);
	struct ktwheel_queues *queues = kernel->device.queues;
	uint64_t before = wheel->due.added, now;
	bool early;

	for (;;) {
		if (LOAD(queues->expiry_tail, RELAXED) !=
		    LOAD(queues->expiry_head, RELAXED))
			collect_expired(wheel, &more);
		if (likely(more <= 0) || due_count(wheel) >= max)
			break;
		more = note_drained(wheel, device_collect(wheel));
	}
	if (unlikely(more))
		return more < 0 ? more : 0;

	early = wheel->due.added == before && !waited;
	now = wheel_time(wheel);
	if (now >= kernel->near.deadline)
		collect_near(wheel, now);
	if (now >= LOAD(queues->upcoming_ns, RELAXED))
		collect_upcoming(wheel, now);
	if (wheel->due.added != before) {
		wheel_note_dispatch(wheel, early && wheel->watched);
		STORE(queues->flags,
		      wheel_prefers_late(wheel) ? KTWHEEL_QUEUES_PATIENT : 0,
		      RELAXED);
	}
	return 0;
}

static int kernel_collect(struct ktw *wheel, unsigned int max)
{
	return collect_all(wheel, max,
			   kernel_is_behind(wheel, wheel_read_clock(wheel)),
			   false);
}

static int wait_in_kernel_may_unlock(struct ktw *wheel, uint64_t until,
				     bool spin)
{
	int err = queue_near_timers(wheel);

	if (err)
		return err;
	return note_drained(wheel, device_wait_unlocked(wheel, until, spin));
}

static int kernel_wait_may_unlock(struct ktw *wheel, unsigned int max,
				  uint64_t until, bool spin)
{
	const struct near_timers *near = &kernel_of(wheel)->near;
	int more;

	if (due_count(wheel))
		more = kernel_is_behind(wheel, wheel_read_clock(wheel));
	else if (near->count && wheel_read_clock(wheel) >= near->deadline)
		more = kernel_is_behind(wheel, wheel_time(wheel));
	else
		more = wait_in_kernel_may_unlock(wheel, until, spin);
	return collect_all(wheel, max, more, true);
}

static void kernel_wake(struct ktw *wheel)
{
	device_call(wheel, KTWHEEL_IOC_NOTIFY, NULL);
}

static int kernel_update_wakeup(struct ktw *wheel, bool unfinished)
{
	if (unlikely(unfinished) &&
	    (due_count(wheel) || expiries_unread(device_of(wheel)->queues)))
		kernel_wake(wheel);
	return ensure_pass(wheel);
}

static uint64_t kernel_next(struct ktw *wheel)
{
	struct kernel *kernel = kernel_of(wheel);
	uint64_t next;

	/*
	 * A pass may still be owed, during a callback or after a wait that failed or
	 * was cancelled. Until it is arranged, look_ns leaves out the queued timers.
	 */
	ensure_pass(wheel);
	next = LOAD(kernel->device.queues->look_ns, ACQUIRE);
	if (expiries_unread(kernel->device.queues))
		return wheel_time(wheel);
	/* The kernel is cascading, which the program need not wake for. */
	if (next <= wheel_time(wheel))
		device_call(wheel, KTWHEEL_IOC_NEXT, &next);
	next = min_u64(next, kernel->near.due);
	return next < KTWHEEL_END_OF_TIME ? next : KTW_NEVER;
}

/* If the kernel still has a cancelled timer filed, has the next pass drop it. */
static int queue_drop(struct ktw *wheel, uint32_t id, unsigned int grain)
{
	struct timer stand_in = { .node = { .id = id, .grain = grain } };

	if (LOAD(kernel_timer(wheel, id)->filed_ns, RELAXED) == KTW_NEVER)
		return 0;
	return enqueue(wheel, &stand_in, KTW_NEVER);
}

static int kernel_drop_id(struct ktw *wheel, uint32_t id, struct timer *timer)
{
	bool held = shared_deadline(wheel, id) != KTW_NEVER;

	STORE(kernel_timer(wheel, id)->deadline_ns, KTW_NEVER, RELAXED);
	return (held ? kernel_arm(wheel, timer) : 0) ?:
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
		kernel_collect(wheel, UINT32_MAX);
}

static int kernel_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct kernel *kernel = kernel_of(wheel);

	kernel->pass_by = KTW_NEVER;
	kernel->upcoming_seen = KTW_NEVER;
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
	.drop_id = kernel_drop_id,
	.arm = kernel_arm,
	.cancel = kernel_cancel,
	.remove = kernel_remove,
	.cleared = kernel_cleared,
	.collect = kernel_collect,
	.wait_may_unlock = kernel_wait_may_unlock,
	.update_wakeup = kernel_update_wakeup,
	.wake = kernel_wake,
	.run_driver = device_run_driver,
	.stop_driver = device_stop_driver,
	.next = kernel_next,
	.flush = kernel_flush,
	.set_budget = device_set_budget,
	.stats = device_stats,
};
