// SPDX-License-Identifier: GPL-2.0-only
/*
 * A controller: one thread runs exact timers at three rates, and answers the
 * requests that another process sends it over loopback UDP.
 *
 * The timers start together, so the slower ones always fall due with the fastest.
 * A callback that is very late stands for several periods. Its lateness counts
 * from the oldest of them, and the others are reported as missed.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../../../userlib/examples/udp.h"
#include "../bench.h"

/* Not exactly 250 microseconds, so that it drifts against the scheduler's tick. */
#define FASTEST_NS (250 * USEC + 253)
#define RATES 3

#define REQUEST_GAP_MIN_NS (2 * MSEC)
#define REQUEST_GAP_MAX_NS (6 * MSEC)

/* Nothing is measured at first, while the page faults are taken. */
#define WARM_UP_NS (30 * MSEC)

/* The timers are lost if this many requests come with no callback between. */
#define LOST_AFTER_REQUESTS 2000

/* Starting on a multiple of this gives every subject the same schedule. */
#define ALIGN_NS (20 * MSEC)

static const uint64_t periods[RATES] = { FASTEST_NS, 4 * FASTEST_NS,
					 40 * FASTEST_NS };
static uint64_t deadlines[RATES], measure_from, missed;
static double *late, *request_waits;
static uint32_t count, requests, requests_since_callback;
static int sockets[2];

static bool is_measuring(uint64_t time)
{
	return time >= measure_from && count < run.samples;
}

static void control_step(uint32_t id)
{
	uint64_t now = now_ns(), deadline = deadlines[id], ended;

	if (now < deadline)
		fail("delivered a timer early", 0);
	requests_since_callback = 0;
	ended = run.subject->arm_every ? periods_ended :
					 1 + (now - deadline) / periods[id];
	deadlines[id] += ended * periods[id];
	if (!run.subject->arm_every)
		must(run.subject->arm(id, deadlines[id]), "cannot arm");
	if (!is_measuring(deadline))
		return;
	if (!count)
		profile_begin();
	late[count++] = (int64_t)(now - deadline);
	missed += ended - 1;
	if (count == run.samples)
		profile_pause();
}

/* A request holds the time at which it was sent. */
static bool answer_request(void)
{
	uint64_t sent;

	if (++requests_since_callback > LOST_AFTER_REQUESTS)
		fail("the timers were lost: they never expired", 0);
	must(or_errno(recv(sockets[0], &sent, sizeof(sent), 0)),
	     "cannot receive");
	if (sent >= measure_from && requests < run.samples)
		request_waits[requests++] = now_ns() - sent;
	must(or_errno(send(sockets[0], &sent, sizeof(sent), 0)),
	     "cannot answer");
	turn_time = now_ns();
	return count < run.samples || !requests;
}

static _Noreturn void send_requests(uint64_t time)
{
	struct timespec until;
	uint64_t message;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (run.priority > 1)
		set_priority(run.priority - 1);
	for (;;) {
		time += random_between(REQUEST_GAP_MIN_NS, REQUEST_GAP_MAX_NS);
		until = to_timespec(time);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
		/* The answer to the last request is thrown away. */
		recv(sockets[1], &message, sizeof(message), 0);
		message = now_ns();
		send(sockets[1], &message, sizeof(message), 0);
	}
}

static void start_client(uint64_t start)
{
	pid_t child = fork();

	must(or_errno(child), "cannot fork");
	if (!child)
		send_requests(start);
}

static void start_timers(uint64_t start)
{
	const struct subject *subject = run.subject;
	uint32_t id;

	for (id = 0; id < RATES; id++) {
		deadlines[id] = start;
		must(subject->arm_every ?
			     subject->arm_every(id, start, periods[id]) :
			     subject->arm(id, start),
		     "cannot arm");
	}
}

static void control(bool busy)
{
	uint64_t start;

	expired = control_step;
	prctl(PR_SET_TIMERSLACK, 1);
	udp_pair(sockets);
	if (busy)
		busy_task_prepare();
	open_timers((struct setup){
		.timers = RATES, .all_exact = true, .periodic = true });
	if (run.priority)
		set_priority(run.priority);

	start = (now_ns() / ALIGN_NS + 2) * ALIGN_NS;
	measure_from = start + WARM_UP_NS;
	start_client(start);
	if (busy)
		busy_task_start();
	late = allocate(run.samples, sizeof(*late));
	request_waits = allocate(run.samples, sizeof(*request_waits));
	start_timers(start);
	must(run.subject->loop(sockets[0], answer_request), "the loop failed");

	profile_name(run.label, count);
	report_lateness(late, count);
	report("missed", 100.0 * missed / (missed + count), "percent");
	report_time("request", median(request_waits, requests));
}

void run_control(void)
{
	control(false);
}

void run_control_busy(void)
{
	control(true);
}
