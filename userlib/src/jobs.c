// SPDX-License-Identifier: MIT
#include "jobs.h"

void jobs_init(struct jobs *jobs)
{
	ktwheel_list_init(&jobs->queue);
	pthread_cond_init(&jobs->added, NULL);
}

void jobs_queue_if_ready(struct timer *timer)
{
	struct jobs *jobs = timer->wheel->jobs;
	struct job *job = &timer->job;

	if (!job->expiry.count || job->link.next || timer->runner)
		return;
	ktwheel_list_append(&jobs->queue, &job->link);
	jobs->count++;
	pthread_cond_signal(&jobs->added);
}

void jobs_add_expiry(struct timer *timer, const struct ktw_expiry *expiry)
{
	uint64_t count = timer->job.expiry.count + expiry->count;

	timer->job.expiry = *expiry;
	timer->job.expiry.count = count;
	jobs_queue_if_ready(timer);
}

void jobs_remove(struct timer *timer)
{
	struct job *job = &timer->job;

	if (job->link.next) {
		ktwheel_list_remove(&job->link);
		timer->wheel->jobs->count--;
	}
	job->link.next = NULL;
	job->expiry.count = 0;
}

struct timer *jobs_first(const struct jobs *jobs)
{
	if (ktwheel_list_empty(&jobs->queue))
		return NULL;
	return container_of(jobs->queue.next, struct timer, job.link);
}
