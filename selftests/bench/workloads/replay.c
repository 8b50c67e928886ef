// SPDX-License-Identifier: GPL-2.0-only
/*
 * Recorded traffic, replayed in real time in the subject's event loop.
 *
 * A timerfd stands in for the socket: it is readable when the trace has an
 * operation that a packet caused. An operation that followed an expiry is made
 * by that timer's callback, or not at all if a packet moves the timer first.
 * A subject that is later therefore has fewer expiries. The cost is what the
 * machine spends beyond the same loop with no timers.
 *
 * The stand-in is itself an hrtimer. A subject's hrtimer makes the kernel reprogram
 * the clock device only when it is the earlier of the two, so setting one costs
 * less here than beside a real socket. Packets that arrive while the loop is busy
 * share one turn, so a slow subject saves a few wake-ups that a quick one pays for.
 *
 * Interrupts are counted beyond those of the loop with no timers too. So are the
 * two counts of a run with --kprobes: programmings of the clock device, and starts
 * of an hrtimer. Beside a real socket, nearly every start could be a programming.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "../traffic/traffic.h"

#define DENSE_LAYERS 10
#define DENSE_BATCH_NS (100 * USEC)

/* The replay starts this far ahead, to leave time for schedule_start_at(). */
#define LEAD_NS (20 * MSEC)

/* Starting on a multiple of this puts a wheel's cascades in the same places. */
#define ALIGN_NS (UINT64_C(1) << 28)

/* After the window, how long and how often to look for the last expiries. */
#define LAST_EXPIRY_NS (2 * SEC)
#define LAST_EXPIRY_POLL_NS (5 * MSEC)

#define CALIBRATION_STEPS 200
#define CALIBRATIONS 5

struct totals {
	double cost;
	double wakeups;
	double syscalls;
	double expiries;
	double interrupts;
	double programmings;
	double starts;
};

static struct trace trace;
static struct window window;

/* The totals of the loop with no timers. The first run shares them with the rest. */
static struct totals *baseline;

/* The replay in progress. */
static const struct subject *subject;
static struct schedule schedule;
static struct step **next_packet;
static struct step **latest; /* by id */
static struct totals at_begin, at_end;
static uint64_t expiries;
static int socket_fd, programmings_probe, starts_probe;

/*
 * A replay warms up, is measured, and then waits for its last expiries. This
 * function begins the next of those phases, or returns false to end the loop.
 */
static bool (*next_phase)(void);
static uint64_t next_phase_at;

static inline void make_step(struct step *step, uint64_t now)
{
	step->done_at = now;
	latest[step->id] = step;
	must(step->deadline ? subject->arm(step->id, step->deadline) :
			      subject->cancel(step->id),
	     "an operation failed");
}

static void replay_callback(uint32_t id)
{
	struct step *step = id < schedule.timers ? latest[id] : NULL;

	if (!step || !step->deadline || step->fired_at)
		fail("a timer expired that was not pending", 0);
	expiries++;
	step->fired_at = now_ns();
	if (step->follow_up)
		make_step(step->follow_up, step->fired_at);
}

static void set_socket(void)
{
	uint64_t time = min_u64((*next_packet)->time, next_phase_at);
	struct itimerspec setting = { .it_value = to_timespec(time) };

	must(or_errno(timerfd_settime(socket_fd, TFD_TIMER_ABSTIME, &setting,
				      NULL)),
	     "cannot set the timerfd");
}

/* Setting the timerfd also stops it from being readable. */
static inline __attribute__((always_inline)) bool receive_packets(void)
{
	if (turn_time >= next_phase_at && !next_phase())
		return false;
	while ((*next_packet)->time <= turn_time)
		make_step(*next_packet++, turn_time);
	set_socket();
	return true;
}

static bool read_clock_and_receive(void)
{
	turn_time = now_ns();
	return receive_packets();
}

static struct totals read_totals(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (struct totals){
		.syscalls = subject->syscalls ? subject->syscalls() : 0,
		.wakeups = usage.ru_nvcsw,
		.expiries = expiries,
		.programmings = run.kprobes ? kprobe_read(programmings_probe) :
					      0,
		.starts = run.kprobes ? kprobe_read(starts_probe) : 0,
		.cost = meter_read(),
	};
}

static bool expiry_is_outstanding(void)
{
	uint32_t id;

	for (id = 0; id < schedule.timers; id++)
		if (latest[id] && latest[id]->deadline &&
		    latest[id]->deadline < schedule.end &&
		    !latest[id]->fired_at)
			return true;
	return false;
}

static bool await_last_expiries(void)
{
	if (subject == no_subject ||
	    ((*next_packet)->time == NEVER && !expiry_is_outstanding()))
		return false;
	/* Count polls, not time, because a busy host may stall the process. */
	if (next_phase_at > schedule.end + LAST_EXPIRY_NS)
		fail("a timer was lost: it never expired", 0);
	next_phase_at += LAST_EXPIRY_POLL_NS;
	return true;
}

static bool end_measuring(void)
{
	at_end = read_totals();
	profile_pause();
	at_end.interrupts = machine_read().interrupts;
	next_phase = await_last_expiries;
	return true;
}

static bool begin_measuring(void)
{
	double interrupts = machine_read().interrupts;

	profile_begin();
	at_begin = read_totals();
	at_begin.interrupts = interrupts;
	next_phase = end_measuring;
	next_phase_at = schedule.end;
	return true;
}

static void prepare_schedule(void)
{
	schedule = schedule_make(&trace, &window);
	latest = allocate(schedule.timers, sizeof(*latest));
	if (!schedule.operations)
		fail("the trace has no operations in that window", 0);
}

static struct totals play(const struct subject *player)
{
	uint64_t start = now_ns() + LEAD_NS;

	subject = player;
	schedule_start_at(&schedule,
			  run.icount ? start | (ALIGN_NS - 1) : start);
	next_packet = schedule.packets;
	next_phase = begin_measuring;
	next_phase_at = schedule.begin;
	socket_fd = timerfd_create(CLOCK_MONOTONIC, 0);
	must(or_errno(socket_fd), "cannot create a timerfd");
	set_socket();
	stage_begin();
	must(subject->loop(socket_fd, subject->sets_turn_time ?
					      receive_packets :
					      read_clock_and_receive),
	     "the loop failed");
	close(socket_fd);
	profile_name(subject == no_subject ? "baseline" : run.label,
		     schedule.operations);
	return (struct totals){
		.cost = at_end.cost - at_begin.cost,
		.wakeups = at_end.wakeups - at_begin.wakeups,
		.syscalls = at_end.syscalls - at_begin.syscalls,
		.expiries = at_end.expiries - at_begin.expiries,
		.interrupts = at_end.interrupts - at_begin.interrupts,
		.programmings = at_end.programmings - at_begin.programmings,
		.starts = at_end.starts - at_begin.starts,
	};
}

/* What replay_callback() itself costs, which the loop with no timers lacks. */
static double callback_cost(void)
{
	static struct step steps[CALIBRATION_STEPS + 1];
	double costs[CALIBRATIONS], before;
	int round, i;

	subject = no_subject;
	for (round = 0; round < CALIBRATIONS; round++) {
		for (i = 0; i < CALIBRATION_STEPS; i++)
			steps[i] = (struct step){ .deadline = 1,
						  .follow_up = &steps[i + 1] };
		latest[0] = steps;
		before = meter_read();
		for (i = 0; i < CALIBRATION_STEPS; i++)
			expired(0);
		costs[round] = (meter_read() - before) / CALIBRATION_STEPS;
	}
	return median(costs, CALIBRATIONS);
}

static void report_rate(const char *metric, double count)
{
	report(metric, 1000 * count / schedule.operations, "per-thousand");
}

void run_replay(void)
{
	struct totals totals;

	expired = replay_callback;
	/* The kernel would otherwise add 50 microseconds to a time-out. */
	prctl(PR_SET_TIMERSLACK, 1);
	if (run.kprobes) {
		if (!run.icount)
			stop("unsupported");
		programmings_probe = kprobe_open("lapic_next_event");
		starts_probe = kprobe_open("hrtimer_start_range_ns");
	}
	meter_count_sleeps();
	if (!baseline->cost) {
		prepare_schedule();
		*baseline = play(no_subject);
	}

	prepare_schedule();
	open_timers((struct setup){ .timers = schedule.timers + run.timers });
	arm_spread(schedule.timers, run.timers, now_ns() + 3600 * SEC,
		   60 * SEC);
	totals = play(run.subject);

	if (run.kprobes) {
		if (!totals.programmings)
			fail("the guest's clock is not the local APIC", 0);
		report_rate("programmings",
			    totals.programmings - baseline->programmings);
		report_rate("starts", totals.starts - baseline->starts);
		return;
	}
	expiries_check_and_report(&schedule);
	totals.cost -= baseline->cost + totals.expiries * callback_cost();
	report_cost("operation", totals.cost / schedule.operations);
	if (run.subject->syscalls)
		report_rate("syscalls", totals.syscalls);
	if (run.icount)
		report_rate("interrupts",
			    totals.interrupts - baseline->interrupts);
	report_rate("wake-ups", totals.wakeups);
	report_rate("expiries", totals.expiries);
	report_cost("bare-loop", baseline->cost / schedule.operations);
	report_rate("bare-wake-ups", baseline->wakeups);
	report("operations", schedule.operations, "operations");
}

static void prepare(unsigned int layers, uint64_t batch)
{
	uint64_t end;

	if (!run.trace) {
		fputs("bench: a replay needs --trace FILE\n", stderr);
		exit(2);
	}
	if (!trace.ops)
		trace = trace_load(run.trace);
	end = trace.ops[trace.count - 1].time + 1;
	window = (struct window){
		.from = run.from_ns,
		.length = run.length_ns ?:
				  (time_between(run.from_ns, end) + layers -
				   1) / layers,
		.layers = layers,
		.batch = batch,
	};
	if (window.from + (layers - 1) * window.length >= end) {
		fprintf(stderr, "bench: %s is too short for that window\n",
			run.trace);
		exit(2);
	}
	baseline = mmap(NULL, sizeof(*baseline), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (baseline == MAP_FAILED) {
		perror("bench: cannot map a page");
		exit(1);
	}
}

void prepare_replay(void)
{
	prepare(1, 1);
}

void prepare_dense(void)
{
	prepare(DENSE_LAYERS, DENSE_BATCH_NS);
}
