// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan module races */
/*
 * Random programs over the whole API, against a model that is an array of timers.
 * Callbacks make calls of their own and end their thread, and meanwhile there are
 * signals, forks and cancellations. seeded.h says how to run more of them.
 */
#include "seeded.h"

#define TIMERS 80
#define STEPS 600
#define QUICK_PROGRAMS 8
#define STEPS_IN_CHILD 40

/**
 * struct model - a timer or a retry, and what is expected of it
 * @retry: storage for either
 * @timer: storage for either
 * @is_retry: which it is
 * @live: it is initialised
 * @detached: it is on no wheel
 * @exact: it is kept in order
 * @pending: a callback is owed
 * @earliest: its deadline; for a retry the least that this can be
 * @latest: the most
 * @period: in thirds of a nanosecond, or 0
 * @thirds: of the exact deadline, below @earliest
 * @wait: for a retry, the length of its waits before jitter
 * @give_up_at: for a retry, the end of its total time
 * @slack: the most that it has ever been given
 * @armed: the number of its arming
 * @armed_at: a time just after that
 */
static struct model {
	union {
		struct ktw_retry retry;
		struct ktw_timer timer;
	};
	bool is_retry, live, detached, exact, pending;
	uint64_t earliest, latest, period, thirds, wait, give_up_at, slack,
		armed, armed_at;
} models[TIMERS];

static const struct ktw_retry_policy policy = { MS, .factor = 1, .jitter = 0.5,
						.max_attempts = 3, .seed = 1 };

/* Timers pass through the second, which has another tick and is never dispatched. */
static struct ktw *wheel, *other_wheel;
static uint64_t armings, callbacks, tick;
static bool manual, watched, in_callback;
static bool in_doomed_thread, may_end_thread, thread_ended;

/* In a child of fork(), the steps that it has yet to make; otherwise 0. */
static unsigned int child_steps;

/* Of the dispatch under way. */
static uint64_t armings_before, last_deadline, last_armed;

static void change_a_timer(void);
static void use_the_wheel(void);

static void note_arming(struct model *model, uint64_t earliest, uint64_t latest)
{
	model->pending = true;
	model->earliest = earliest;
	model->latest = latest;
	model->armed = ++armings;
	model->armed_at = ktw_now(wheel);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* A retry has begun a wait at some time from @since until now. */
static void note_wait(struct model *model, uint64_t since)
{
	note_arming(model, earlier(since + model->wait / 2, model->give_up_at),
		    earlier(ktw_now(wheel) + 3 * model->wait / 2,
			    model->give_up_at));
}

static void check_expiry(struct model *model, const struct ktw_expiry *expiry)
{
	REQUIRE(model->live && !model->detached && model->pending &&
		model->armed <= armings_before);
	REQUIRE(expiry->deadline_ns <= expiry->fired_ns &&
		expiry->fired_ns <= ktw_now(wheel));
	if (model->exact && !model->is_retry) {
		REQUIRE(model->earliest > last_deadline ||
			(model->earliest == last_deadline &&
			 model->armed > last_armed));
		last_deadline = model->earliest;
		last_armed = model->armed;
	}
	callbacks++;
}

static void act_in_callback(void)
{
	in_callback = true;
	while (!pick(2))
		pick(6) ? change_a_timer() : use_the_wheel();
	in_callback = false;
	if (may_end_thread && !pick(4)) {
		thread_ended = true;
		pthread_exit(NULL);
	}
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
}

/* Moves a periodic timer on. A rate of 3000 in 1 s has thirds of a nanosecond. */
static void add_periods(struct model *model, uint64_t count)
{
	uint64_t thirds =
		3 * model->earliest - model->thirds + count * model->period;

	model->earliest = (thirds + 2) / 3;
	model->thirds = 3 * model->earliest - thirds;
}

static void timer_fired(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *data)
{
	struct model *model = data;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	check_expiry(model, expiry);
	REQUIRE(model->period || expiry->count == 1);
	if (model->period)
		add_periods(model, expiry->count - 1);
	REQUIRE(expiry->deadline_ns == model->earliest);
	model->pending = false;
	if (model->period) {
		add_periods(model, 1);
		note_arming(model, model->earliest, model->earliest);
	}
	act_in_callback();
}

static void retry_fired(struct ktw_retry *retry, enum ktw_retry_event event,
			const struct ktw_expiry *expiry, void *data)
{
	struct model *model = data;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	check_expiry(model, expiry);
	REQUIRE(expiry->deadline_ns >= model->earliest &&
		expiry->deadline_ns <= model->latest);
	model->pending = false;
	if (event == KTW_RETRY_RESEND)
		note_wait(model, expiry->fired_ns);
	else
		REQUIRE(ktw_retry_attempts(retry) == 3 ||
			ktw_now(wheel) >= model->give_up_at);
	REQUIRE(!model->pending || expiry->fired_ns < model->give_up_at);
	act_in_callback();
}

static void create(struct model *model)
{
	bool is_retry = !pick(8), exact = !is_retry && !pick(3);

	*model = (struct model){ .live = true,
				 .is_retry = is_retry,
				 .exact = exact || manual };
	if (model->is_retry)
		REQUIRE(!ktw_retry_init(&model->retry, wheel, &policy,
					retry_fired, model));
	else
		REQUIRE(!ktw_timer_init(&model->timer, wheel, exact,
					timer_fired, model));
}

static void change_slack(struct model *model)
{
	uint64_t slack = pick(2) * pick(4 * MS);

	REQUIRE(!(model->is_retry ? ktw_retry_set_slack(&model->retry, slack) :
				    ktw_timer_set_slack(&model->timer, slack)));
	model->slack = later(slack, model->slack);
}

static void change_retry(struct model *model)
{
	uint64_t before = ktw_now(wheel);
	uint64_t first = pick(2) * (1 + pick(2000)) * US;
	uint64_t give_up_at = pick(2) * (before + 1 + pick(4 * MS));

	if (!pick(20)) {
		change_slack(model);
	} else if (pick(3)) {
		REQUIRE(!(first || give_up_at ?
				  ktw_retry_start_with(&model->retry, first,
						       give_up_at) :
				  ktw_retry_start(&model->retry)));
		model->wait = first ?: policy.first_ns;
		model->give_up_at = give_up_at ?: KTW_NEVER;
		note_wait(model, before);
	} else {
		REQUIRE(ktw_retry_ack(&model->retry) == model->pending);
		model->pending = false;
	}
}

static uint64_t pick_deadline(void)
{
	uint64_t now = ktw_now(wheel), span = pick(1ULL << (10 + pick(15)));

	if (!pick(8))
		return span < now ? now - span : 0;
	/* Some share a deadline. */
	return pick(8) ? now + span : (now / MS + 2) * MS;
}

/* Some periods are below a nanosecond. */
static void arm_fraction(struct model *model, uint64_t deadline)
{
	struct ktw_fraction first = { deadline, pick(3), 3 };
	struct ktw_fraction period = { pick(4) ? pick(3 * MS) : 0, 1 + pick(2),
				       3 };

	REQUIRE(!ktw_arm_fraction(&model->timer, &first, &period));
	model->period = 3 * period.ns + period.numerator;
	model->thirds = (3 - first.numerator) % 3;
	deadline += !!first.numerator;
	note_arming(model, deadline, deadline);
}

static void change_timer(struct model *model)
{
	uint64_t deadline = pick_deadline();
	unsigned int choice = pick(20);

	REQUIRE(ktw_pending(&model->timer) == model->pending);
	REQUIRE(ktw_deadline(&model->timer) ==
		(model->pending ? model->earliest : KTW_NEVER));
	if (choice < 4) {
		REQUIRE((choice ? ktw_cancel : ktw_cancel_sync)(
				&model->timer) == model->pending);
		model->pending = false;
		return;
	}
	if (choice == 4) {
		change_slack(model);
		return;
	}
	if (choice == 8) {
		arm_fraction(model, deadline);
		return;
	}
	if (choice > 16 && model->pending && model->earliest <= deadline) {
		REQUIRE(!ktw_arm_by(&model->timer, deadline));
		return;
	}
	model->period = choice == 5 ? 3 * (MS + pick(5 * MS)) :
			choice == 6 ? MS :
				      0;
	model->thirds = 0;
	if (choice == 5)
		REQUIRE(!ktw_arm_every(&model->timer, deadline,
				       model->period / 3));
	else if (choice == 6)
		REQUIRE(!ktw_arm_rate(&model->timer, deadline, 3000, 1));
	else if (choice == 7)
		REQUIRE(!ktw_arm_in(&model->timer, deadline = KTW_NEVER));
	else if (choice > 16)
		REQUIRE(!ktw_arm_by(&model->timer, deadline));
	else
		REQUIRE(!ktw_arm_at(&model->timer, deadline));
	note_arming(model, deadline, deadline);
}

static int detach(struct model *model)
{
	return model->is_retry ? ktw_retry_detach(&model->retry) :
				 ktw_timer_detach(&model->timer);
}

static int attach(struct model *model, struct ktw *to)
{
	return model->is_retry ? ktw_retry_attach(&model->retry, to) :
				 ktw_timer_attach(&model->timer, to);
}

static void change_detached(struct model *model)
{
	if (!pick(8)) {
		REQUIRE((model->is_retry ?
				 ktw_retry_ack(&model->retry) :
				 ktw_cancel(&model->timer)) == model->pending);
		model->pending = false;
	}
	if (pick(2))
		REQUIRE(!attach(model, other_wheel) && !detach(model));
	REQUIRE(!attach(model, wheel));
	model->detached = false;
	model->armed = ++armings;
	model->armed_at = ktw_now(wheel);
}

static void change_a_timer(void)
{
	struct model *model = &models[pick(TIMERS)];

	if (!model->live) {
		create(model);
	} else if (!pick(12)) {
		model->is_retry ? ktw_retry_destroy(&model->retry) :
				  ktw_timer_destroy(&model->timer);
		memset(model, 0, sizeof(*model));
	} else if (model->detached) {
		change_detached(model);
	} else if (!pick(10)) {
		REQUIRE(!detach(model));
		model->detached = true;
		if (pick(2))
			change_detached(model);
	} else {
		model->is_retry ? change_retry(model) : change_timer(model);
	}
}

/* The time by which a timer of the first @armed armings must have run. */
static uint64_t first_limit(uint64_t armed)
{
	uint64_t first = KTW_NEVER;
	struct model *model;

	for (model = models; model < models + TIMERS; model++) {
		uint64_t limit = model->latest + model->slack;

		/* One that is armed overdue may wait for the next tick too. */
		if (!model->exact)
			limit = later(limit, model->armed_at) + tick;
		if (model->pending && !model->detached &&
		    model->armed <= armed && model->latest != KTW_NEVER &&
		    limit < first)
			first = limit;
	}
	return first;
}

/*
 * A manual wheel goes on in the child, which returns from here to continue the program.
 * But a thread that may be about to end only makes some changes.
 */
static void continue_in_child(void)
{
	child_steps = STEPS_IN_CHILD;
	if (!in_doomed_thread)
		return;
	while (child_steps--)
		change_a_timer();
	_exit(0);
}

static void check_in_child(void)
{
	pid_t child = fork();
	int status;

	if (!child && manual) {
		continue_in_child();
		return;
	}
	if (!child) {
		bool refused =
			ktw_dispatch(wheel, 0) == -ECHILD &&
			ktw_trim(wheel) == -ECHILD &&
			ktw_arm_at(&models->timer, 0) < 0 &&
			ktw_arm_by(&models->timer, 0) < 0 &&
			ktw_timer_detach(&models->timer) < 0 &&
			ktw_timer_attach(&models->timer, wheel) < 0 &&
			(models[1].detached || !ktw_cancel(&models[1].timer));

		ktw_clear(wheel);
		ktw_close(wheel);
		_exit(!refused);
	}
	while (waitpid(child, &status, 0) < 0)
		REQUIRE(errno == EINTR);
	REQUIRE(!status);
}

static void use_the_wheel(void)
{
	unsigned int choice = pick(40), pending = 0, live = 0, i;
	uint64_t limit = first_limit(armings), now = ktw_now(wheel);

	for (i = 0; i < TIMERS; i++) {
		if (models[i].detached)
			continue;
		pending += models[i].pending;
		live += models[i].live;
		models[i].pending &= choice != 0;
	}
	REQUIRE(wheel_info(wheel).pending == pending &&
		wheel_info(wheel).timers == live);
	if (choice == 0) {
		ktw_clear(wheel);
	} else if (choice == 1 && !child_steps) {
		check_in_child();
	} else if (choice == 2) {
		watched = true;
		REQUIRE(ktw_fd(wheel) >= 0);
	} else if (choice < 6) {
		REQUIRE(!ktw_trim(wheel));
	} else if (choice < 9) {
		REQUIRE(!ktw_flush(wheel));
	} else if (choice < 11) {
		REQUIRE(!ktw_set_budget(wheel, 16 + pick(100)));
	} else if (choice < 14) {
		REQUIRE(wheel_stats(wheel).live >= pending);
	} else if (choice < 20 && in_callback) {
		REQUIRE(ktw_dispatch(wheel, 0) == -EDEADLK);
	} else if (limit != KTW_NEVER) {
		uint64_t next = ktw_next(wheel);

		REQUIRE(next <= limit || next <= ktw_now(wheel) + tick ||
			next <= now);
	}
}

static void begin_dispatch(void)
{
	armings_before = armings;
	last_deadline = 0;
	last_armed = 0;
}

static void dispatch(unsigned int max)
{
	uint64_t start = ktw_now(wheel), before = callbacks;
	int ran;

	begin_dispatch();
	ran = ktw_dispatch(wheel, max);
	REQUIRE(ran == callbacks - before && (!max || ran <= max));
	REQUIRE((max && ran) || first_limit(armings_before) > start);
	REQUIRE(ran || ktw_next(wheel) > start);
}

static void *wait_once(void *until)
{
	uint64_t before = callbacks;
	int ran;

	begin_dispatch();
	ran = ktw_wait(wheel, *(uint64_t *)until);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	REQUIRE(ran == callbacks - before ||
		(ran == -EINTR && callbacks == before));
	REQUIRE(ran || (ktw_now(wheel) >= *(uint64_t *)until &&
			first_limit(armings) > *(uint64_t *)until));
	return NULL;
}

static void wait_in_a_doomed_thread(uint64_t until)
{
	bool cancel = pick(2);
	uint64_t delay = pick(500 * US);
	pthread_t thread;

	in_doomed_thread = true;
	may_end_thread = !cancel;
	REQUIRE(!pthread_create(&thread, NULL, wait_once, &until));
	if (cancel) {
		sleep_ns(delay);
		pthread_cancel(thread);
	}
	pthread_join(thread, NULL);
	in_doomed_thread = false;
	may_end_thread = false;
}

/* Nothing but the descriptor gets the first timer run. */
static void follow_the_descriptor(void)
{
	uint64_t limit = first_limit(armings), armed = armings;
	struct pollfd descriptor = { ktw_fd(wheel), POLLIN };

	while (limit < ktw_now(wheel) + 3 * MS && first_limit(armed) <= limit) {
		int ready;

		if (manual && limit > ktw_now(wheel))
			ktw_set_time(wheel, limit);
		ready = poll(&descriptor, 1, 60000);
		REQUIRE(ready);
		if (ready > 0)
			dispatch(pick(2) * pick(4));
	}
}

static void step(void)
{
	uint64_t until = ktw_now(wheel) + pick(MS);
	unsigned int choice = pick(100), i;

	if (choice < 70)
		change_a_timer();
	else if (choice < 80)
		use_the_wheel();
	else if (choice < 88)
		dispatch(pick(2) * pick(4));
	else if (choice < 91)
		elapse(wheel, pick(2 * MS));
	else if (choice < 94)
		wait_once(&until);
	else if (choice < 96)
		wait_in_a_doomed_thread(until);
	else if (choice < 97)
		for (i = 0; i < 400; i++)
			change_a_timer();
	else if (watched)
		follow_the_descriptor();
}

static void run_program(enum ktw_backend backend)
{
	static const uint32_t choices[] = {
		0, 0, KTW_DRIVER_THREAD, KTW_BOOTTIME, KTW_TAI, KTW_REALTIME
	};
	uint32_t flags;
	int i;

	manual = backend == KTW_BACKEND_MANUAL;
	watched = false;
	memset(models, 0, sizeof(models));
	tick = US << 2 * pick(6);
	flags = choices[pick(ARRAY_SIZE(choices))];
	REQUIRE(!OPEN(&other_wheel, manual ? backend : KTW_BACKEND_TIMERFD,
		      flags, US << 3 * pick(6)));
	REQUIRE(!OPEN(&wheel, backend, flags, tick,
		      .spin_ns = pick(4) ? 0 : 30 * US));
	for (i = 0; child_steps ? child_steps > 1 : i < STEPS; i++) {
		child_steps -= !!child_steps;
		step();
	}
	ktw_close(other_wheel);
	ktw_close(wheel);
	if (child_steps)
		_exit(0);
}

TEST_F(lib, random_programs_agree_with_the_model)
{
	while (begin_program(QUICK_PROGRAMS)) {
		/* With signals all the time, no sleep would have to end by itself. */
		if (program_seed % 2)
			start_signals(program_seed % 4 == 1 ? SA_RESTART : 0);
		run_program(variant->backend);
		stop_signals();
	}
	TH_LOG("%u programs, %llu callbacks", programs_begun,
	       (unsigned long long)callbacks);
	if (programs_begun < QUICK_PROGRAMS)
		return;
	EXPECT_GT(callbacks, 1000);
	EXPECT_TRUE(thread_ended);
}

TEST_HARNESS_MAIN
