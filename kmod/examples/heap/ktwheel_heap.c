// SPDX-License-Identifier: GPL-2.0-only
/*
 * A timer system to copy: a binary heap behind one hrtimer. While this module is loaded,
 * "ktwheel replay --backend in-kernel" runs it as the system "heap".
 */
#include <ktwheel/replay.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

/**
 * struct heap_timer - one timer
 * @due: its deadline, rounded up so that timers share interrupts
 * @place: its index in the heap, or 0 if it is not pending
 */
struct heap_timer {
	u64 due;
	u32 place;
};

/**
 * struct heap - the state of one replay
 * @lock: guards the other fields, and the timers
 * @timers: from index 1. None is due before the one at half its index.
 * @count: how many are pending
 * @set_for: when @hrtimer runs; U64_MAX if it is not set, and 0 if it must not be
 * @mode: the mode of @hrtimer
 * @hrtimer: expires the timers
 */
struct heap {
	raw_spinlock_t lock;
	struct heap_timer **timers;
	u32 count;
	u64 set_for;
	enum hrtimer_mode mode;
	struct hrtimer hrtimer;
};

static void put(struct heap *heap, struct heap_timer *timer, u32 place)
{
	heap->timers[place] = timer;
	timer->place = place;
}

/* Moves @timer up or down from @place to where it belongs. */
static void settle(struct heap *heap, struct heap_timer *timer, u32 place)
{
	struct heap_timer **timers = heap->timers;
	u32 child;

	for (; place > 1 && timer->due < timers[place / 2]->due; place /= 2)
		put(heap, timers[place / 2], place);
	for (; (child = 2 * place) <= heap->count; place = child) {
		if (child < heap->count &&
		    timers[child + 1]->due < timers[child]->due)
			child++;
		if (timer->due <= timers[child]->due)
			break;
		put(heap, timers[child], place);
	}
	put(heap, timer, place);
}

static void take_out(struct heap *heap, struct heap_timer *timer)
{
	struct heap_timer *last = heap->timers[heap->count--];

	if (last != timer)
		settle(heap, last, timer->place);
	timer->place = 0;
}

/* An hrtimer that runs too early does no harm, so it is only ever brought forward. */
static void set_hrtimer(struct heap *heap)
{
	if (!heap->count || heap->timers[1]->due >= heap->set_for)
		return;
	heap->set_for = heap->timers[1]->due;
	hrtimer_start(&heap->hrtimer, heap->set_for, heap->mode);
}

static enum hrtimer_restart expire(struct hrtimer *hrtimer)
{
	struct heap *heap = container_of(hrtimer, struct heap, hrtimer);
	u64 now = ktime_get_ns();
	unsigned long flags;

	raw_spin_lock_irqsave(&heap->lock, flags);
	while (heap->count && heap->timers[1]->due <= now) {
		struct heap_timer *timer = heap->timers[1];

		take_out(heap, timer);
		raw_spin_unlock_irqrestore(&heap->lock, flags);
		ktwheel_replay_expired(timer);
		raw_spin_lock_irqsave(&heap->lock, flags);
	}
	if (heap->set_for)
		heap->set_for = U64_MAX;
	set_hrtimer(heap);
	raw_spin_unlock_irqrestore(&heap->lock, flags);
	return HRTIMER_NORESTART;
}

static void heap_arm(struct ktwheel_replay_run *run, void *data,
		     u64 deadline_ns, u64 slack_ns)
{
	u64 step = rounddown_pow_of_two(max(run->tick_ns, slack_ns));
	struct heap_timer *timer = data;
	struct heap *heap = run->state;
	unsigned long flags;

	raw_spin_lock_irqsave(&heap->lock, flags);
	timer->due = round_up(deadline_ns, step);
	settle(heap, timer, timer->place ?: ++heap->count);
	set_hrtimer(heap);
	raw_spin_unlock_irqrestore(&heap->lock, flags);
}

static void heap_cancel(struct ktwheel_replay_run *run, void *data)
{
	struct heap_timer *timer = data;
	struct heap *heap = run->state;
	unsigned long flags;

	raw_spin_lock_irqsave(&heap->lock, flags);
	if (timer->place)
		take_out(heap, timer);
	raw_spin_unlock_irqrestore(&heap->lock, flags);
}

static int heap_open(struct ktwheel_replay_run *run)
{
	struct heap *heap = run->state;

	heap->timers = kvcalloc(run->timer_count + 1, sizeof(*heap->timers),
				GFP_KERNEL);
	if (!heap->timers)
		return -ENOMEM;
	raw_spin_lock_init(&heap->lock);
	heap->set_for = U64_MAX;
	heap->mode = run->hard ? HRTIMER_MODE_ABS_PINNED_HARD :
				 HRTIMER_MODE_ABS_PINNED_SOFT;
#ifdef HAVE_hrtimer_setup
	hrtimer_setup(&heap->hrtimer, expire, CLOCK_MONOTONIC, heap->mode);
#else
	hrtimer_init(&heap->hrtimer, CLOCK_MONOTONIC, heap->mode);
	heap->hrtimer.function = expire;
#endif
	return 0;
}

static void heap_close(struct ktwheel_replay_run *run)
{
	struct heap *heap = run->state;

	raw_spin_lock_irq(&heap->lock);
	heap->set_for = 0;
	raw_spin_unlock_irq(&heap->lock);
	hrtimer_cancel(&heap->hrtimer);
	kvfree(heap->timers);
}

static const struct ktwheel_replay_ops heap_ops = {
	.name = "heap",
	.state_size = sizeof(struct heap),
	.timer_size = sizeof(struct heap_timer),
	.open = heap_open,
	.close = heap_close,
	.arm = heap_arm,
	.cancel = heap_cancel,
};

static int __init heap_init(void)
{
	return ktwheel_replay_register(&heap_ops);
}
module_init(heap_init);

static void __exit heap_exit(void)
{
	ktwheel_replay_unregister(&heap_ops);
}
module_exit(heap_exit);

MODULE_DESCRIPTION("A heap of timers, for ktwheel's replay");
MODULE_LICENSE("GPL");
