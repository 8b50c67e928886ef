// SPDX-License-Identifier: GPL-2.0-only
/*
 * One ordinary program, with and without the module, in each kind of loop.
 *
 * The program opens its wheel with default options, and the two subjects differ
 * only in the environment variable KTW_BACKEND. It has normal priority and the
 * kernel's default timer slack. Its epoll is level-triggered, it reads the clock
 * once a turn, and a spinning loop does 480 instructions of other work a turn.
 *
 * The timers of a load have a period of 100 ms and random phases. In the load
 * "cancelled" none expires. There, 11 requests arrive every millisecond, and each
 * gets a time-out of 200 ms that is cancelled 50 ms later. A timerfd stands in for
 * their socket, in the loops that can watch one.
 *
 * One period warms up. The cost is all the time that the CPU is then not idle, for
 * each expiry or request. A spinning loop is never idle, so only its interrupts
 * and lateness can differ. The interrupts include the scheduler's tick.
 */
#include <ktwheel.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>

#include "../bench.h"
#include "../subjects/epoll-loop.h"

#define PERIOD_NS (100 * MSEC)
#define TIME_OUT_NS (200 * MSEC)
#define REQUEST_GAP_NS MSEC

/* Starting on a multiple of this puts the wheel's ticks in the same places. */
#define ALIGN_NS (UINT64_C(1) << 28)

/* The loop runs this much longer than the last deadline that is measured. */
#define TAIL_NS (3 * MSEC)

enum load_kind {
	PERIODIC,
	ONE_SHOT,
	CANCELLED
};

static const struct load {
	const char *name;
	uint32_t per_second;
	uint32_t periods; /* how many to measure, unless the loop spins */
	enum load_kind kind;
	unsigned int timer_flags;
} loads[] = {
	{ "1k", 1000, 10, PERIODIC, 0 },
	{ "10k", 10000, 4, PERIODIC, 0 },
	{ "100k", 100000, 2, PERIODIC, 0 },
	{ "exact", 30000, 2, PERIODIC, KTW_EXACT },
	{ "cancelled", 11000, 4, CANCELLED, 0 },
	{ "one-shots", 100000, 2, ONE_SHOT, 0 },
}, *load;

static struct ktw *wheel;
static struct ktw_timer *timers;
static int epoll, socket_fd;
static uint64_t next_request = NEVER, turns_end;

/* The lateness of the deadlines from @late_from up to @late_to. */
static uint64_t late_from, late_to;
static double *late;
static size_t late_count;

static void on_expiry(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *unused)
{
	uint64_t now = now_ns(), deadline = expiry->deadline_ns;

	if (now < deadline)
		fail("delivered a timer early", 0);
	if (deadline >= late_from && deadline < late_to)
		late[late_count++] = now - deadline;
	if (load->kind == ONE_SHOT)
		must(ktw_arm_at(timer, deadline + PERIOD_NS), "cannot arm");
}

/* The timers are used in turn, so half of them lie between arming and cancelling. */
static void serve_requests(uint64_t now)
{
	static uint32_t id;
	uint32_t i;

	for (i = 0; i < load->per_second * REQUEST_GAP_NS / SEC; i++) {
		id = (id + 1) % run.timers;
		ktw_cancel(&timers[(id + run.timers / 2) % run.timers]);
		must(ktw_arm_at(&timers[id], now + TIME_OUT_NS), "cannot arm");
	}
	next_request += REQUEST_GAP_NS;
}

/* Returns whether the wheel's descriptor is readable. */
static bool readable(int woken)
{
	uint64_t arrivals;

	must(woken, "cannot wait");
	if (woken & WOKEN_BY_SOCKET)
		must(or_errno(read(socket_fd, &arrivals, sizeof(arrivals))),
		     "cannot read the timerfd");
	return woken & WOKEN_BY_TIMERS;
}

static bool wait_ms(int timeout)
{
	struct epoll_event events[2];
	int count = epoll_wait(epoll, events, 2, timeout), woken = 0;

	must(or_errno(count), "cannot wait");
	while (count--)
		woken |= events[count].data.u32;
	return readable(woken);
}

static void dispatch(void)
{
	must(ktw_dispatch(wheel, 0), "cannot run the timers");
}

static void when_readable(void)
{
	if (wait_ms(-1))
		dispatch();
}

static void every_turn(void)
{
	wait_ms(-1);
	dispatch();
}

static void by_timeout_ms(void)
{
	wait_ms(ktw_timeout_ms(wheel));
	dispatch();
}

static void by_timeout_ns(void)
{
	readable(loop_wait(epoll, ktw_timeout_ns(wheel)));
	dispatch();
}

static void by_fixed_timeout(void)
{
	wait_ms(1);
	dispatch();
}

static void in_ktw_wait(void)
{
	must(ktw_wait(wheel, next_request), "cannot wait");
}

static void beside_thread(void)
{
	struct timespec end = to_timespec(min_u64(next_request, turns_end));

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static void spin_on_dispatch(void)
{
	burn();
	dispatch();
}

static void spin_on_epoll(void)
{
	burn();
	if (wait_ms(0))
		dispatch();
}

static const struct loop {
	const char *name;
	void (*turn)(void);
	bool watches_socket;
	bool watches_wheel;
	bool spins;
	uint32_t wheel_flags;
} loops[] = {
	{ "readable", when_readable, true, .watches_wheel = true },
	{ "turn", every_turn, true, .watches_wheel = true },
	{ "ms", by_timeout_ms, .watches_socket = true },
	{ "ns", by_timeout_ns, .watches_socket = true },
	{ "fixed", by_fixed_timeout, .watches_socket = true },
	{ "wait", in_ktw_wait, .watches_socket = false },
	{ "thread", beside_thread, .wheel_flags = KTW_THREAD },
	{ "spin", spin_on_dispatch, .spins = true },
	{ "spin-epoll", spin_on_epoll, true, true, .spins = true },
}, *loop;

static void turn_until(uint64_t end)
{
	uint64_t now;

	turns_end = end;
	while ((now = now_ns()) < end) {
		while (next_request <= now)
			serve_requests(now);
		loop->turn();
	}
}

SUBJECT(with_module, .name = "ktwheel-default", .suits = FOR_LOOPS,
	.summary = "default options, with the module loaded");
SUBJECT(alone, .name = "ktwheel-alone", .suits = FOR_LOOPS,
	.summary = "default options, with KTW_BACKEND=timerfd");

static void open_wheel(void)
{
	struct ktw_options options = { .flags = loop->wheel_flags };
	struct ktw_info info;
	uint32_t id;

	unsetenv("KTW_BACKEND");
	if (run.subject == &alone)
		setenv("KTW_BACKEND", "timerfd", 1);
	must(ktw_open(&wheel, &options), "cannot open a wheel");
	timers = allocate(run.timers, sizeof(*timers));
	for (id = 0; id < run.timers; id++)
		must(ktw_timer_init(&timers[id], wheel, load->timer_flags,
				    on_expiry, NULL),
		     "cannot create timers");
	epoll = epoll_create1(0);
	if (loop->watches_wheel)
		must(loop_watch(epoll, ktw_fd(wheel), EPOLLIN, WOKEN_BY_TIMERS),
		     "cannot watch the wheel");
	must(ktw_get_info(wheel, &info), "cannot ask for the backend");
	if ((info.backend == KTW_BACKEND_KERNEL) != (run.subject != &alone))
		stop("unavailable");
}

static void start_timers(uint64_t start)
{
	uint32_t id;

	for (id = 0; id < run.timers; id++) {
		uint64_t first = start + random_between(0, PERIOD_NS);

		must(load->kind == PERIODIC ?
			     ktw_arm_every(&timers[id], first, PERIOD_NS) :
			     ktw_arm_at(&timers[id], first),
		     "cannot arm");
	}
}

static void start_requests(uint64_t start)
{
	struct itimerspec setting = { to_timespec(REQUEST_GAP_NS),
				      to_timespec(start) };

	next_request = start;
	if (!loop->watches_socket)
		return;
	socket_fd = timerfd_create(CLOCK_MONOTONIC, 0);
	must(or_errno(timerfd_settime(socket_fd, TFD_TIMER_ABSTIME, &setting,
				      NULL)),
	     "cannot set the timerfd");
	must(loop_watch(epoll, socket_fd, EPOLLIN, WOKEN_BY_SOCKET),
	     "cannot watch the timerfd");
}

/* Sleeps until there is just time to arm the timers, and returns when they start. */
static uint64_t await_start(void)
{
	uint64_t lead = MSEC + run.timers * USEC, start = now_ns() + lead;
	struct timespec time;

	if (run.icount)
		start |= ALIGN_NS - 1;
	time = to_timespec(start - lead);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
	return start;
}

static uint64_t module_interrupts(void)
{
	struct ktw_stats stats;

	must(ktw_get_stats(wheel, &stats), "cannot read the counters");
	return stats.interrupts;
}

void run_loops(void)
{
	uint32_t periods = loop->spins ? 1 : load->periods;
	uint64_t start, elapsed, rings;
	struct machine before, after;
	double cost, events;

	run.timers = load->per_second * PERIOD_NS / SEC;
	late = allocate(periods * run.timers, sizeof(*late));
	meter_count_all_threads();
	open_wheel();
	start = await_start();
	late_from = start + PERIOD_NS + TAIL_NS;
	late_to = late_from + periods * PERIOD_NS;
	if (load->kind == CANCELLED)
		start_requests(start);
	else
		start_timers(start);
	turn_until(start + PERIOD_NS);

	rings = module_interrupts();
	before = machine_read();
	profile_begin();
	start = now_ns();
	cost = meter_read();
	turn_until(late_to + TAIL_NS);
	cost = meter_read() - cost;
	elapsed = now_ns() - start;
	profile_pause();
	after = machine_read();
	rings = module_interrupts() - rings;
	ktw_close(wheel);

	/* Elsewhere the process can be kept from running for any length of time. */
	if (run.icount &&
	    late_count != (load->kind == CANCELLED ? 0 : periods * run.timers))
		fail("the wrong number of timers expired", 0);
	if (run.icount && run.subject != &alone && loop->watches_wheel &&
	    late_count && !rings)
		fail("the module did not wake the loop", 0);

	events = (double)load->per_second * elapsed / SEC;
	profile_name(run.label, events);
	report_cost("cost", (cost - (after.idle_ns - before.idle_ns)) / events);
	if (run.icount)
		report("interrupts",
		       (after.interrupts - before.interrupts) * SEC / elapsed,
		       "per-second");
	if (late_count)
		report_lateness(late, late_count);
}

void prepare_loops(void)
{
	size_t i;

	for (i = 0; i < sizeof(loops) / sizeof(*loops); i++)
		if (!strcmp(loops[i].name, run.loop))
			loop = &loops[i];
	for (i = 0; i < sizeof(loads) / sizeof(*loads); i++)
		if (!strcmp(loads[i].name, run.load))
			load = &loads[i];
	if (!loop || !load) {
		fprintf(stderr, "bench: no %s is called '%s'; see --help\n",
			loop ? "load" : "loop", loop ? run.load : run.loop);
		exit(2);
	}
	snprintf(run.label, sizeof(run.label), "loops-%s-%s", loop->name,
		 load->name);
}
