// SPDX-License-Identifier: MIT
/*
 * Timers with no event loop. A timer thread hands callbacks to two workers, so
 * a heartbeat goes on while another callback blocks.
 */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include <ktwheel.h>

#include "example.h"

#define BEATS 5
#define BEAT_NS (10 * KTW_MSEC)

static sem_t job_started, beat;
static atomic_bool job_finished;

static void on_heartbeat(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *wheel)
{
	EXPECT(ktw_now(wheel) >= expiry->deadline_ns);
	sem_post(&beat);
}

/* This would never return if it held up the heartbeat. */
static void slow_job(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		     void *data)
{
	sem_post(&job_started);
	for (int i = 0; i < BEATS; i++)
		sem_wait(&beat);
	job_finished = true;
}

int main(void)
{
	struct ktw_options options = { .flags = KTW_THREAD, .workers = 2 };
	struct ktw_timer heartbeat, job;
	struct ktw *wheel;
	uint64_t start;

	alarm(60); /* a lost timer must not hang the example */
	sem_init(&job_started, 0, 0);
	sem_init(&beat, 0, 0);
	MUST(ktw_open(&wheel, &options));
	MUST(ktw_timer_init(&heartbeat, wheel, 0, on_heartbeat, wheel));
	MUST(ktw_timer_init(&job, wheel, 0, slow_job, NULL));

	MUST(ktw_arm_in(&job, KTW_MSEC));
	sem_wait(&job_started);
	start = ktw_now(wheel);
	MUST(ktw_arm_every(&heartbeat, start + BEAT_NS, BEAT_NS));

	/* This waits for the callback, after which its data could be freed. */
	ktw_cancel_sync(&job);
	EXPECT(job_finished);
	EXPECT(ktw_now(wheel) >= start + BEATS * BEAT_NS);
	printf("%d heartbeats in %.0f ms beside a blocked callback\n", BEATS,
	       (double)(ktw_now(wheel) - start) / KTW_MSEC);

	ktw_close(wheel);
	return 0;
}
