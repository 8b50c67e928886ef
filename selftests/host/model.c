// SPDX-License-Identifier: GPL-2.0-only
/* The model is an array of timers that is searched from end to end. */
#include "model.h"

#define TIMERS 200
#define MAPPED 32
#define CANCELLED (KTWHEEL_NEVER - 1)
#define LAST_TIME (KTWHEEL_END_OF_TIME - 1)

struct timer {
	struct ktwheel_node node;
	u64 word;
	/* The model's view. */
	bool pending;
	u64 deadline, due, period, grain_ns;
};

struct run {
	const uint8_t *program, *end;
	struct ktwheel_wheel wheel;
	struct timer timers[TIMERS];
	u64 now, last_due, deliveries;
	/* No timer has a word, so the run can use the plain visit function. */
	bool plain;
};

/* As the module treats a timer whose deadline a process stores in shared memory. */
static bool obey_word(struct ktwheel_wheel *wheel, struct ktwheel_node *node,
		      u64 now)
{
	u64 word = node->flags & MAPPED ? ((struct timer *)node)->word : 0;

	if (word != CANCELLED && word > node->deadline) {
		node->deadline = word;
		node->due = ktwheel_node_round(node, word);
	}
	return word != CANCELLED;
}

static int visit(struct ktwheel_wheel *wheel, unsigned long index, u64 now,
		 int budget)
{
	return ktwheel_wheel_visit(wheel, index, now, budget, obey_word,
				   ktwheel_wheel_make_ready);
}

static unsigned int take_byte(struct run *run)
{
	return run->program < run->end ? *run->program++ : 0;
}

static u64 saturate(unsigned __int128 time)
{
	return time > KTWHEEL_NEVER ? KTWHEEL_NEVER : (u64)time;
}

/* Of any size below 2^@bits, and often next to a power of two. */
static u64 take_span(struct run *run, unsigned int bits)
{
	u64 power = 1ULL << take_byte(run) % bits;
	unsigned int rest = take_byte(run);

	return rest < 3 ? power + rest - 1 : power + (power >> 8) * rest + rest;
}

/* Mostly within a few levels, so that timers meet in slots. */
static u64 take_delay(struct run *run)
{
	return take_span(run, take_byte(run) % 8 ? run->wheel.shift + 16 : 64);
}

static void set_deadline(struct run *run, struct timer *timer, u64 deadline)
{
	unsigned __int128 grain = timer->grain_ns;

	timer->deadline = deadline;
	timer->due = deadline <= run->now ?
			     run->now :
			     saturate((deadline + grain - 1) / grain * grain);
}

/* The wheel may or may not yet have met a timer cancelled through its word. */
static void check_was_pending(const struct timer *timer, bool was_pending)
{
	REQUIRE(was_pending == timer->pending || timer->word == CANCELLED);
}

static void arm(struct run *run, struct timer *timer, u64 deadline, u64 kind)
{
	u64 slack = kind & 1 && kind & 2 ? take_delay(run) : 0;
	u64 tick = kind & 4 ? 1 : 1ULL << run->wheel.shift;

	timer->period = kind & 8 && kind & 16 ? take_delay(run) : 0;
	for (timer->grain_ns = tick; timer->grain_ns <= slack / 2;)
		timer->grain_ns *= 2;

	ktwheel_node_set(&timer->node, run->plain ? 0 : kind & MAPPED,
			 timer->period);
	timer->node.grain = ktwheel_grain(run->wheel.shift, kind & 4, slack);
	check_was_pending(timer, ktwheel_wheel_arm(&run->wheel, &timer->node,
						   deadline, run->now));
	timer->word = 0;
	timer->pending = true;
	set_deadline(run, timer, deadline);
}

static void cancel(struct run *run, struct timer *timer)
{
	check_was_pending(timer,
			  ktwheel_wheel_cancel(&run->wheel, &timer->node));
	timer->pending = false;
}

/* A store that comes after the expiry is the library's problem. */
static void store_word(struct run *run, struct timer *timer, bool cancelled)
{
	u64 from = timer->deadline > run->now ? timer->deadline : run->now;

	if (!timer->pending || !(timer->node.flags & MAPPED) || timer->period ||
	    timer->node.place == KTWHEEL_NODE_READY || from >= LAST_TIME)
		return;
	if (cancelled) {
		timer->word = CANCELLED;
		timer->pending = false;
		return;
	}
	timer->word = from + 1 + take_span(run, run->wheel.shift + 16);
	set_deadline(run, timer, timer->word);
}

static u64 handled(const struct ktwheel_stats *stats)
{
	return stats->moves + stats->expiries + stats->cancels;
}

static void pass(struct run *run, int budget)
{
	u64 before = handled(&run->wheel.stats);

	if (run->now < run->wheel.next)
		return;
	ktwheel_wheel_advance(&run->wheel, run->now, budget,
			      run->plain ? ktwheel_wheel_visit_plain : visit);
	REQUIRE(handled(&run->wheel.stats) - before <= (u64)budget);
	REQUIRE(handled(&run->wheel.stats) > before ||
		run->wheel.next > run->now);
}

static void catch_up(struct run *run, int budget)
{
	const struct timer *timer;

	do
		pass(run, budget);
	while (run->wheel.behind);

	for (timer = run->timers; timer < run->timers + TIMERS; timer++)
		REQUIRE((timer->node.place == KTWHEEL_NODE_READY) ==
			(timer->pending && timer->due <= run->now));
}

static bool deliver(struct run *run)
{
	struct timer *timer, *other;
	struct ktwheel_expiry expiry;
	u64 count;

	timer = (void *)ktwheel_wheel_first_ready(&run->wheel, run->now);
	REQUIRE(!timer == !run->wheel.stats.ready);
	if (!timer)
		return false;
	REQUIRE(timer->pending && timer->due <= run->now);
	for (other = run->timers; other < run->timers + TIMERS; other++)
		REQUIRE(!other->pending || other->due >= timer->due);

	count = timer->period ?
			(run->now - timer->deadline) / timer->period + 1 :
			1;
	expiry = ktwheel_node_expiry(&timer->node, run->now);
	REQUIRE(expiry.count == count);
	REQUIRE(expiry.deadline_ns ==
		timer->deadline + (count - 1) * timer->period);
	REQUIRE(expiry.fired_ns >= expiry.deadline_ns &&
		expiry.fired_ns >= timer->due && expiry.fired_ns <= run->now);

	ktwheel_wheel_deliver(&run->wheel, expiry.deadline_ns);
	timer->pending = timer->period;
	set_deadline(run, timer,
		     saturate((unsigned __int128)expiry.deadline_ns +
			      timer->period));
	run->deliveries++;
	return true;
}

static void move_time(struct run *run, u64 time)
{
	if (time > run->now)
		run->now = time < LAST_TIME ? time : LAST_TIME;
}

static void check_state(const struct run *run)
{
	u64 next = ktwheel_wheel_next_expiry(&run->wheel), never_due = 0;
	const struct timer *timer;

	for (timer = run->timers; timer < run->timers + TIMERS; timer++) {
		never_due += timer->node.place == KTWHEEL_NODE_NEVER_DUE;
		if (timer->pending && timer->node.place != KTWHEEL_NODE_READY)
			REQUIRE(timer->due >= next || timer->due > LAST_TIME);
	}
	REQUIRE(check_invariants(&run->wheel) + never_due ==
		run->wheel.stats.live);
}

static void step(struct run *run)
{
	unsigned int op = take_byte(run) % 16, arg = take_byte(run), i;
	struct timer *timer = &run->timers[take_byte(run) % TIMERS];
	u64 time;

	switch (op) {
	case 0 ... 3:
		arm(run, timer, ktwheel_add_time(run->now, take_delay(run)),
		    arg);
		break;
	case 4:
		time = take_delay(run);
		arm(run, timer, time < run->now ? run->now - time : 0, arg);
		break;
	case 5:
		/* A crowd, for one slot. */
		time = ktwheel_add_time(run->now, take_delay(run));
		for (i = 0; i < 40 && timer < run->timers + TIMERS; i++)
			arm(run, timer++, ktwheel_add_time(time, i * arg),
			    arg & 36);
		break;
	case 6:
		cancel(run, timer);
		break;
	case 7 ... 8:
		store_word(run, timer, arg < 64);
		break;
	case 9:
		/* A leap beyond the wheel's range takes a step for each range. */
		time = take_span(run, arg ? run->wheel.shift + 14 : 56);
		move_time(run, ktwheel_add_time(run->now, time));
		break;
	case 10:
		if (run->wheel.next - run->now < 1ULL << (arg ? 36 : 56))
			move_time(run, run->wheel.next - (arg & 1));
		pass(run, KTWHEEL_BUDGET_MIN);
		break;
	case 11 ... 12:
		pass(run, KTWHEEL_BUDGET_MIN + arg % 32);
		break;
	case 13:
		catch_up(run, KTWHEEL_BUDGET_MIN + arg);
		break;
	default:
		while (arg-- && deliver(run))
			;
	}
}

u64 model_run(const uint8_t *program, size_t size)
{
	static struct run run;
	unsigned int i;
	u64 tick;

	memset(&run, 0, sizeof(run));
	run.program = program;
	run.end = program + size;
	run.plain = take_byte(&run) % 2;
	tick = KTWHEEL_TICK_MIN_NS << take_byte(&run) % 20;
	move_time(&run, take_span(&run, 64) - 1);
	ktwheel_wheel_init(&run.wheel, tick, run.now);
	for (i = 0; i < TIMERS; i++)
		run.timers[i].node.id = i;

	while (run.program < run.end) {
		step(&run);
		check_state(&run);
	}
	catch_up(&run, KTWHEEL_BUDGET_DEFAULT);
	while (deliver(&run))
		;
	return run.deliveries;
}
