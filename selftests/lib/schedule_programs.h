/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Random programs that keep the model of schedule_model.h informed. A seed chooses
 * the wheel's options, the kinds of loop and every step. RANDOM_SEED is the first
 * seed, and RANDOM_PROGRAMS says how many programs to run on each backend.
 */
#ifndef SELFTESTS_SCHEDULE_PROGRAMS_H
#define SELFTESTS_SCHEDULE_PROGRAMS_H

#include <limits.h>

#include "schedule_model.h"

#define STEPS 120

/* The module holds timers that are this many ticks away, after as many quiet ones. */
#define FAR_TICKS 128

/* A cascade may wake a loop for no callback, but not this often in a row. */
#define MAX_EMPTY_TURNS 1000

/* What a callback arms its own timer for, while it has repeats left. */
enum habit {
	FOR_ZERO,
	FOR_SAME_DEADLINE,
	FOR_NOW,
	FOR_SOON,
	HABITS
};

/**
 * struct program - the state of a random program, under the model's lock
 * @random: the state of its generator
 * @loop: its loop
 * @busy: its loop has other work on each turn, which changes timers
 * @work_first: that work comes before the dispatch, not after
 * @changes_left: how many more timers callbacks may change, so that all load ends
 * @empty_turns: turns in a row that woke early and ran nothing
 * @repeats: how many more times each timer runs again by its period or habit
 * @habits: each timer's habit
 */
static struct program {
	uint64_t random;
	struct loop loop;
	bool busy, work_first;
	unsigned int changes_left, empty_turns;
	unsigned int repeats[MAX_TIMERS];
	enum habit habits[MAX_TIMERS];
} program;

static uint64_t pick(uint64_t limit)
{
	return random_below(&program.random, limit);
}

static bool one_in(uint64_t n)
{
	return !pick(n);
}

static uint64_t ticks(uint64_t count)
{
	return count * program.loop.tick;
}

static uint64_t pick_near(void)
{
	return one_in(8) ? pick(MS) : pick(ticks(1ULL << pick(6)));
}

/* Some are two levels up, unless that would really have to be waited for. */
static uint64_t pick_far(void)
{
	if (model.timed && one_in(8))
		return ticks(FAR_TICKS) + pick(earlier(ticks(20000), SECOND));
	return ticks(FAR_TICKS - 2) + pick(ticks(1ULL << pick(9)));
}

static uint64_t before(uint64_t time, uint64_t span)
{
	return time - earlier(time, span);
}

static struct model_timer *pick_timer(void)
{
	return &model.timers[pick(model.count)];
}

static uint64_t pick_deadline(void)
{
	uint64_t now = model_now();

	switch (pick(10)) {
	case 0:
		return one_in(2) ? 0 : before(now, pick_near());
	case 1:
		/* At the edge of a tick, or a nanosecond to either side. */
		return ((now + pick_near()) | (ticks(1) - 1)) + pick(3);
	case 2:
		return pick_timer()->deadline;
	case 3:
		return pick_timer()->deadline + pick(ticks(2));
	case 4:
	case 5:
		return now + pick_far();
	default:
		return now + pick_near();
	}
}

/* Whether another thread may be about to enter a callback for @deadline. */
static bool may_have_started(struct model_timer *timer, uint64_t deadline)
{
	return model_has_threads() && deadline <= model_now() &&
	       !(timer->running &&
		 pthread_equal(timer->thread, pthread_self()));
}

/* Arms a timer, or with KTW_NEVER cancels it, unless that is known to race. */
static void set_timer(struct model_timer *timer, uint64_t deadline,
		      uint64_t period, unsigned int repeats)
{
	uint64_t old = timer->pending ? timer->deadline : KTW_NEVER;
	bool ok;

	if (timer->abandoned || may_have_started(timer, old))
		return;
	program.repeats[timer - model.timers] = repeats;
	if (deadline == KTW_NEVER) {
		ok = ktw_cancel(&timer->timer) == timer->pending;
		model_note_cancel(timer);
	} else {
		ok = period ? !ktw_arm_every(&timer->timer, deadline, period) :
			      !ktw_arm_at(&timer->timer, deadline);
		model_note_arming(timer, deadline, period);
	}
	if (may_have_started(timer, old)) {
		ktw_cancel(&timer->timer);
		model_note_race(timer);
	} else if (!ok) {
		model_fail(timer, "gave the wrong result", NULL);
	}
}

static void arm(struct model_timer *timer, uint64_t deadline)
{
	set_timer(timer, deadline, 0, 0);
}

static void cancel(struct model_timer *timer)
{
	set_timer(timer, KTW_NEVER, 0, 0);
}

static void change_a_timer(void)
{
	/* The first timer decides the wake-up, so it is changed most often. */
	struct model_timer *first = one_in(3) ? model_first(model.serial) :
						NULL;
	struct model_timer *timer = first ?: pick_timer();
	uint64_t span = one_in(4) ? pick_far() : pick_near(), deadline;

	switch (pick(timer->pending ? 10 : 5)) {
	case 0:
		deadline = pick_deadline();
		set_timer(timer, deadline, 1 + span, pick(8));
		break;
	case 5:
	case 6:
		cancel(timer);
		break;
	case 7:
	case 8:
		arm(timer, timer->deadline + span);
		break;
	case 9:
		arm(timer, before(timer->deadline, span));
		break;
	default:
		arm(timer, pick_deadline());
	}
}

static void repeat(struct model_timer *timer)
{
	unsigned int repeats = program.repeats[timer - model.timers];
	uint64_t deadlines[HABITS] = {
		[FOR_SAME_DEADLINE] = timer->deadline,
		[FOR_NOW] = model_now(),
		[FOR_SOON] = model_now() + pick(ticks(2)),
	};

	if (timer->period && repeats)
		program.repeats[timer - model.timers]--;
	else if (timer->period)
		cancel(timer);
	else if (repeats)
		set_timer(timer,
			  deadlines[program.habits[timer - model.timers]], 0,
			  repeats - 1);
}

/* The program is busy with something else. Other threads go on meanwhile. */
static void stall(uint64_t span)
{
	bool unlock = model_has_threads() && !program.loop.manual;

	model_record("busy for", NULL, span);
	if (unlock)
		model_leave();
	elapse(program.loop.wheel, span);
	if (unlock)
		model_enter();
}

static void callback(struct ktw_timer *unused, const struct ktw_expiry *expiry,
		     void *timer)
{
	model_enter();
	if (model_begin_callback(timer, expiry)) {
		repeat(timer);
		while (program.changes_left && one_in(4)) {
			program.changes_left--;
			if (one_in(8))
				stall(one_in(8) ? pick_far() : pick_near());
			else
				change_a_timer();
		}
		model_end_callback(timer);
	}
	model_leave();
}

/* A manual clock must not move on before the wheel's threads have caught up. */
static void move_clock_for_threads(uint64_t until)
{
	uint64_t give_up = now_ns() + PATIENCE;

	while (model.running || model_first_limit() <= model_now()) {
		if (now_ns() > give_up)
			model_fail(model_first(model.serial), "is lost", NULL);
		model_leave();
		sleep_ns(50 * US);
		model_enter();
	}
	loop_stall(&program.loop, earlier(until, model_first_limit()));
}

static void dispatch_and_check(void)
{
	struct moment start = model_moment();
	int ran;

	model_record("dispatching at most", NULL, program.loop.bound);
	model_leave();
	ran = loop_dispatch(&program.loop);
	model_enter();
	if (!ran || !program.loop.bound)
		model_check_nothing_left(start);
}

static void other_work(void)
{
	while (program.busy && one_in(3))
		change_a_timer();
}

static void turn(uint64_t until)
{
	uint64_t callbacks = model.callbacks, end = until;
	struct loop *loop = &program.loop;
	bool spins = loop->kind == LOOP_SPIN && !loop->manual, wanted;

	if (model_has_threads() && loop->manual) {
		move_clock_for_threads(until);
		other_work();
		return;
	}
	/* Spinning is slow to emulate, so most of the way is a stall. */
	if (spins)
		loop_stall(loop, before(earlier(until, model_first_limit()),
					5 * US + pick(earlier(ticks(2), MS))));
	/* Nothing on a manual clock ends a poll that is waiting. */
	if (loop->manual && loop->kind <= LOOP_EVERY_TURN)
		end = earlier(until, model_first_limit());
	model_record(loop_name(loop->kind), NULL, until);
	model_leave();
	wanted = loop_sleep(loop, end);
	model_enter();

	if (program.work_first)
		other_work();
	if (wanted)
		dispatch_and_check();
	if (!program.work_first)
		other_work();

	if (spins || model.callbacks > callbacks || model_now() >= until)
		program.empty_turns = 0;
	else if (++program.empty_turns > MAX_EMPTY_TURNS)
		model_fail(model_first(model.serial),
			   "waits while the loop keeps waking", NULL);
}

static void run_for(uint64_t span)
{
	uint64_t until = model_now() + span;

	do
		turn(until);
	while (model_now() < until);
}

/* Nothing but the wheel wakes the loop, until the first timer has run or changed. */
static void await_first_timer(void)
{
	struct model_timer *timer = model_first(model.serial);
	uint64_t serial, limit;

	if (!timer)
		return;
	serial = timer->armed.serial;
	limit = later(model_limit(timer), model_now());
	while (timer->pending && timer->armed.serial == serial) {
		turn(model_has_threads() ? later(limit, model_now() + MS) :
					   limit + PATIENCE);
		if (model_now() >= limit + PATIENCE)
			model_fail(timer, "is lost", NULL);
	}
}

/* Arms many timers within a tick, or for one deadline, and in either direction. */
static void arm_a_crowd(uint64_t deadline)
{
	unsigned int count = 1 + pick(model.count), i = pick(model.count);
	unsigned int stride = one_in(2) ? 1 : model.count - 1;
	uint64_t spread = one_in(2) ? 1 : ticks(1);

	for (; count--; i = (i + stride) % model.count)
		arm(&model.timers[i], deadline + pick(spread));
}

/* For a while, some timers are due again as soon as they have run. */
static void overload(void)
{
	unsigned int count = 1 + pick(model.count / 2), repeats = 2 + pick(6);
	uint64_t period = one_in(3) ? 1 + pick(ticks(1)) : 0;
	uint64_t start = pick_deadline();
	enum habit habit = pick(HABITS);

	while (count--) {
		struct model_timer *timer = pick_timer();

		program.habits[timer - model.timers] = habit;
		set_timer(timer, start, period, repeats);
	}
}

/* The wheel is left alone for so long that the module holds the timers armed next. */
static void quiet_spell(void)
{
	uint64_t span = ticks(FAR_TICKS + 4);
	struct model_timer *timer;
	bool busy = program.busy;
	unsigned int count;

	program.changes_left = 0;
	program.busy = false;
	for (timer = model.timers; timer < model.end; timer++)
		if (timer->pending && timer->deadline < model_now() + span)
			cancel(timer);
	if (one_in(3))
		run_for(span);
	else
		stall(span);
	program.busy = busy;

	if (one_in(3))
		arm_a_crowd(model_now() + pick_far());
	for (count = 1 + pick(12); count--;) {
		timer = pick_timer();
		arm(timer, model_now() + pick_far());
	}
}

static void change_the_loop(void)
{
	static const unsigned int bounds[] = { 0, 0, 0, 1, 2, 7, 64 };

	if (!model_has_threads() && one_in(2))
		loop_change(&program.loop, pick(LOOP_THREAD));
	program.loop.bound = bounds[pick(ARRAY_SIZE(bounds))];
	program.busy = one_in(2);
	program.work_first = one_in(2);
}

static void step(void)
{
	unsigned int choice = pick(100);

	program.changes_left = 8;
	if (choice < 32)
		change_a_timer();
	else if (choice < 52)
		await_first_timer();
	else if (choice < 71)
		run_for(pick_near());
	else if (choice < 75)
		run_for(pick_far());
	else if (choice < 81)
		stall(pick_near());
	else if (choice < 84)
		stall(pick_far());
	else if (choice < 89)
		quiet_spell();
	else if (choice < 91)
		arm_a_crowd(pick_deadline());
	else if (choice < 94)
		overload();
	else
		change_the_loop();
}

static void open_wheel(enum ktw_backend backend)
{
	static const uint64_t tick_choices[] = { 0, US, 20 * US, 300 * US,
						 5 * MS };
	static const uint32_t flag_choices[] = { 0, KTW_DRIVER_THREAD,
						 KTW_NO_DRIVER_THREAD };
	static const uint32_t worker_choices[] = { 0, 1, 2, 4 };
	struct ktw_options options = { backend };
	enum loop_kind kind = one_in(3) ? LOOP_THREAD : pick(LOOP_THREAD);

	/* The longest tick takes too long where time really passes. */
	options.tick_ns =
		tick_choices[pick(ARRAY_SIZE(tick_choices) - !model.timed)];
	options.budget = one_in(4) ? 16 : 0;
	options.spin_ns = one_in(8) ? 20 * US : 0;
	if (kind == LOOP_THREAD)
		options.workers =
			worker_choices[pick(ARRAY_SIZE(worker_choices))];
	else
		options.flags = flag_choices[pick(ARRAY_SIZE(flag_choices))];
	if (loop_open(&program.loop, kind, options))
		abort();
	/* Or a thread that never sleeps would keep the model from reporting it. */
	if (kind == LOOP_THREAD && counting_instructions() &&
	    ktw_set_thread_priority(program.loop.wheel, 79))
		abort();
	model.loop = &program.loop;
	model.runners = options.workers ?: 1;
}

static void init_timers(void)
{
	static const unsigned int counts[] = { 4, 16, 16, 80, MAX_TIMERS };
	unsigned int exact_in_four = pick(5);
	struct model_timer *timer;

	model.count = counts[pick(ARRAY_SIZE(counts))];
	model.end = model.timers + model.count;
	for (timer = model.timers; timer < model.end; timer++) {
		bool exact = pick(4) < exact_in_four;

		timer->exact = exact || program.loop.manual;
		timer->slack = one_in(8) ? pick_near() : 0;
		if (ktw_timer_init(&timer->timer, program.loop.wheel,
				   exact ? KTW_EXACT : 0, callback, timer) ||
		    ktw_timer_set_slack(&timer->timer, timer->slack))
			abort();
	}
}

/* Returns the number of callbacks. */
static uint64_t run_program(enum ktw_backend backend, uint64_t seed)
{
	int i;

	memset(&model, 0, sizeof(model));
	program = (struct program){ .random = seed };
	model.seed = seed;
	model.timed = backend == KTW_BACKEND_MANUAL || counting_instructions();
	open_wheel(backend);
	init_timers();

	model_enter();
	change_the_loop();
	for (i = 0; i < STEPS; i++)
		step();
	program.busy = false;
	while (model.running || model_first(model.serial)) {
		await_first_timer();
		if (model.running)
			turn(model_now() + MS);
	}
	model_leave();
	loop_close(&program.loop);
	return model.callbacks;
}

static void report_hang(int signal)
{
	model_fail(NULL, "the program hangs", NULL);
}

/* Limits the next program. Emulation takes minutes for a few counted seconds of CPU. */
static void watch_for_hang(void)
{
	struct itimerval cpu = { .it_value.tv_sec = 2 };

	signal(SIGALRM, report_hang);
	signal(SIGPROF, report_hang);
	alarm(TEST_TIMEOUT_DEFAULT);
	if (counting_instructions())
		setitimer(ITIMER_PROF, &cpu, NULL);
}

TEST_F_TIMEOUT(loops, random_programs_run_timers_in_order_and_on_time, INT_MAX)
{
	uint64_t seed = strtoull(getenv("RANDOM_SEED") ?: "1", NULL, 10);
	int programs = atoi(getenv("RANDOM_PROGRAMS") ?: QUICK_PROGRAMS), i;
	uint64_t callbacks = 0;

	for (i = 0; i < programs; i++) {
		watch_for_hang();
		callbacks += run_program(variant->backend, seed + i);
	}
	TH_LOG("%d programs, %llu callbacks", programs,
	       (unsigned long long)callbacks);
	EXPECT_GT(callbacks, programs);
}

#endif /* SELFTESTS_SCHEDULE_PROGRAMS_H */
