// SPDX-License-Identifier: GPL-2.0-only
/* Settings of the thread and the system that could put a sleep off the wheel's clock. */
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "modes.h"
#include "step.h"

#define LATENCY (200 * US)

enum loop {
	WAIT,
	DESCRIPTOR,
	DRIVER,
	THREAD,
	TIME_OUTS,
	LOOPS
};

static sem_t fired;

static void post(struct probe *probe)
{
	sem_post(&fired);
}

static void open_for(CHECKS, struct probe *probe, enum ktw_backend backend,
		     enum loop loop, uint32_t flags)
{
	struct ktw *wheel;

	sem_init(&fired, 0, 0);
	flags |= loop == DRIVER ? KTW_DRIVER_THREAD : 0;
	flags |= loop == THREAD ? KTW_THREAD : 0;
	ASSERT_EQ(0, OPEN(&wheel, backend, flags));
	ASSERT_EQ(0, probe_init(probe, wheel, KTW_EXACT));
	probe->action = post;
}

/* Runs the probe's timer in a loop of that kind, and returns how late it was. */
static uint64_t lateness_in(enum loop loop, struct probe *probe)
{
	if (loop == WAIT || loop == THREAD)
		run_until_posted(probe->wheel, &fired, 0);
	else
		while (sem_trywait(&fired)) {
			if (loop == TIME_OUTS)
				sleep_ns(ktw_timeout_ns(probe->wheel));
			else
				readable(ktw_fd(probe->wheel), -1);
			ktw_dispatch(probe->wheel, 0);
		}
	return probe->ran_at - probe->last.deadline_ns;
}

static long slack(void)
{
	return syscall(SYS_prctl, PR_GET_TIMERSLACK);
}

static void become_ordinary(CHECKS)
{
	ASSERT_EQ(0, pthread_setschedparam(pthread_self(), SCHED_OTHER,
					   &(struct sched_param){ 0 }));
}

TEST_F(lib, no_timer_slack_delays_a_timer_or_is_changed)
{
	/* These are negative, 0 and 1 as an int. Each follows a sleep with none. */
	static const long slacks[] = { 1, 3 * SECOND,	  1, 1L << 32,
				       1, (1L << 32) + 1, 1, 50 * MS };
	enum loop loop;
	unsigned int i;

	become_ordinary(_metadata);
	for (loop = WAIT; loop <= THREAD; loop++) {
		ASSERT_EQ(0, prctl(PR_SET_TIMERSLACK, 3 * SECOND));
		open_for(_metadata, &self->a, variant->backend, loop, 0);
		for (i = 0; i < ARRAY_SIZE(slacks); i++) {
			ASSERT_EQ(0, prctl(PR_SET_TIMERSLACK, slacks[i]));
			ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 1300 * US));
			EXPECT_LE(lateness_in(loop, &self->a), LATENCY);
			EXPECT_EQ(slacks[i], slack());
		}
		ktw_close(self->a.wheel);
	}
}

static long slack_when_cancelled;

static void note_slack(void *unused)
{
	slack_when_cancelled = slack();
}

static void *wait_with_slack(void *wheel)
{
	prctl(PR_SET_TIMERSLACK, 7 * MS);
	pthread_cleanup_push(note_slack, NULL);
	ktw_wait(wheel, KTW_NEVER);
	pthread_cleanup_pop(0);
	return NULL;
}

TEST_F(lib, cancelled_wait_leaves_the_slack_as_it_was)
{
	pthread_t thread;

	become_ordinary(_metadata);
	ASSERT_EQ(0,
		  pthread_create(&thread, NULL, wait_with_slack, self->wheel));
	sleep_ns(100 * MS);
	pthread_cancel(thread);
	pthread_join(thread, NULL);
	EXPECT_EQ(7 * MS, slack_when_cancelled);
}

static int set_offset(long seconds)
{
	return result(adjtimex(&(struct timex){ .modes = ADJ_TAI,
						.constant = seconds })) < 0;
}

static void *set_offset_soon(void *seconds)
{
	sleep_ns(30 * MS);
	set_offset((long)seconds);
	return NULL;
}

/* How late the manual lets a timer be after a change that Linux does not announce. */
static uint64_t unnoticed_for(enum ktw_backend backend, enum loop loop)
{
	if (loop == TIME_OUTS)
		return SECOND;
	return backend == KTW_BACKEND_TIMERFD && loop != WAIT ? 100 * MS : 0;
}

TEST_F(lib, every_kind_of_loop_follows_the_offset_of_tai_either_way)
{
	pthread_t thread;
	enum loop loop;
	long raised;

	ASSERT_EQ(0, set_offset(0));
	for (loop = WAIT; loop < LOOPS; loop++) {
		open_for(_metadata, &self->a, variant->backend, loop, KTW_TAI);
		for (raised = 37; raised >= 0; raised -= 37) {
			ASSERT_EQ(0, ktw_arm_in(&self->a.timer,
						raised * SECOND + 50 * MS));
			ASSERT_EQ(0,
				  pthread_create(&thread, NULL, set_offset_soon,
						 (void *)raised));
			EXPECT_LE(lateness_in(loop, &self->a),
				  (raised ? unnoticed_for(variant->backend,
							  loop) :
					    0) +
					  LATENCY);
			pthread_join(thread, NULL);
		}
		ktw_close(self->a.wheel);
	}
}

static int set_status(int status)
{
	return result(adjtimex(
		       &(struct timex){ .modes = ADJ_STATUS | ADJ_MAXERROR,
					.status = status })) < 0;
}

static void run_across_leap_second(CHECKS, struct probe *probe, enum loop loop,
				   uint64_t past_midnight)
{
	const uint64_t day = 24 * HOUR;
	uint64_t real = clock_ns(CLOCK_REALTIME);
	uint64_t ahead = (clock_ns(CLOCK_TAI) - real) / SECOND * SECOND;
	uint64_t midnight = (real / day + 2) * day;

	ASSERT_EQ(0, step_clock(midnight - 3 * SECOND - real));
	ASSERT_EQ(0, set_status(STA_INS));
	ASSERT_EQ(0,
		  ktw_arm_at(&probe->timer, midnight + ahead + past_midnight));
	EXPECT_LE(lateness_in(loop, probe), LATENCY);
	sleep_ns(2 * SECOND);
	EXPECT_GT(clock_ns(CLOCK_TAI) - clock_ns(CLOCK_REALTIME),
		  ahead + SECOND / 2);
	ASSERT_EQ(0, set_status(STA_UNSYNC));
	sleep_ns(2 * SECOND);
}

TEST_F(lib, leap_second_does_not_move_a_timer_on_tai)
{
	enum loop loop;

	for (loop = WAIT; loop < LOOPS; loop++) {
		open_for(_metadata, &self->a, variant->backend, loop, KTW_TAI);
		/* The kernel announces the leap only at its next tick. */
		run_across_leap_second(_metadata, &self->a, loop, 10 * US);
		run_across_leap_second(_metadata, &self->a, loop, 1050 * MS);
		ktw_close(self->a.wheel);
	}
}

static void *step_soon(void *unused)
{
	sleep_ns(30 * MS);
	step_clock(HOUR);
	return NULL;
}

TEST_F(lib, loop_with_time_outs_notices_a_step)
{
	pthread_t thread;

	open_for(_metadata, &self->a, variant->backend, TIME_OUTS,
		 KTW_REALTIME);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, HOUR + 50 * MS));
	ASSERT_EQ(0, pthread_create(&thread, NULL, step_soon, NULL));
	EXPECT_LE(lateness_in(TIME_OUTS, &self->a), SECOND);
	pthread_join(thread, NULL);
}

TEST_F(lib, timer_thread_is_punctual_on_boottime)
{
	open_for(_metadata, &self->a, variant->backend, THREAD, KTW_BOOTTIME);
	ASSERT_EQ(0, ktw_arm_in(&self->a.timer, 2500 * MS));
	EXPECT_LE(lateness_in(THREAD, &self->a), LATENCY);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
