/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Puts a wheel through each job that takes its lock, and reports the longest delay
 * to an interrupt during each. A test bounds these, and the benchmark prints them.
 */
#ifndef SELFTESTS_IRQOFF_JOBS_H
#define SELFTESTS_IRQOFF_JOBS_H

#include "device/shared.h"
#include "irqoff.h"

/* The time between one deadline and the next. */
#define SPACING 200
#define MOST_READ 10000

/**
 * struct jobs - a series of jobs on one wheel
 * @timers: how many timers the wheel has; enough to fill three queues
 * @exact: whether they are exact
 * @report: called after each job
 * @data: for @report
 * @wheel: the wheel. A plain one uses only the descriptor.
 * @seed: for random choices
 */
struct jobs {
	uint32_t timers;
	bool exact;
	void (*report)(const struct jobs *jobs, const char *job, long longest);
	void *data;
	struct shared wheel;
	uint64_t seed;
};

static inline void need(bool done, const char *what)
{
	if (!done)
		errx(1, "%s failed", what);
}

static inline void end_job(const struct jobs *jobs, const char *job)
{
	jobs->report(jobs, job, irqoff_end());
}

static inline void spin_until(uint64_t time)
{
	while (now_ns() < time)
		;
}

static inline void sleep_until(uint64_t time)
{
	uint64_t now = now_ns();

	need(now < time, "keeping to the schedule");
	sleep_ns(time - now);
}

/* A time some seconds ahead, on a boundary of every level that matters here. */
static inline uint64_t next_boundary(void)
{
	return (now_ns() + 4 * SECOND) & -(1ULL << 30);
}

/* Exact timers get so long a tick that they are all in the heap at once. */
static inline int open_for_jobs(const struct jobs *jobs)
{
	int fd = open_wheel(0);

	need(!CONFIGURE(fd, .set = KTWHEEL_SET_TICK,
			.tick_ns = jobs->exact ? SECOND :
						 KTWHEEL_TICK_DEFAULT_NS),
	     "opening " KTWHEEL_DEVICE);
	return fd;
}

static inline void run_plain_jobs(const struct jobs *jobs)
{
	static struct ktwheel_record records[MOST_READ];
	uint32_t some = jobs->timers < MOST_READ ? jobs->timers : MOST_READ;
	uint64_t due = next_boundary();
	struct ktwheel_op model = {
		.flags = jobs->exact ? KTWHEEL_ARM_EXACT : 0,
		.deadline_ns = due + 1,
		.period_ns = HOUR,
	};
	int fd = open_for_jobs(jobs);

	/* The page allocator has long stretches of its own, so this is not watched. */
	memset(records, 0, sizeof(records));
	need(!arm_many(fd, 0, jobs->timers, model, SPACING), "arming");

	irqoff_begin();
	need(!arm_many(fd, 0, some, model, SPACING), "arming");
	end_job(jobs, "batch");

	sleep_until(due - 60 * MS);
	irqoff_begin();
	readable(fd, -1);
	spin_until(due + 20 * MS);
	end_job(jobs, "cascade-and-expire");

	irqoff_begin();
	need(read(fd, records, sizeof(records)) > 0, "reading");
	end_job(jobs, "read");

	irqoff_begin();
	need(CALL(fd, CANCEL_ALL, 0) == jobs->timers, "cancelling");
	end_job(jobs, "cancel-all");
	close(fd);
}

static inline void set_timer(const struct jobs *jobs, uint32_t id,
			     uint64_t deadline)
{
	shared_set(&jobs->wheel, id, deadline, jobs->exact ? 0 : TICK_GRAIN);
}

static inline void drain(const struct jobs *jobs)
{
	need(!shared_drain(&jobs->wheel), "draining");
}

static inline void empty_expiry_queue(const struct jobs *jobs)
{
	jobs->wheel.queues->expiry_head = jobs->wheel.queues->expiry_tail;
}

/* Files every timer anew, from just after @start on, and leaves no expiry. */
static inline void file_all(const struct jobs *jobs, uint64_t start)
{
	uint32_t id;

	for (id = 0; id < jobs->timers; id++)
		set_timer(jobs, id, start + 1 + (uint64_t)id * SPACING);
	drain(jobs);
	empty_expiry_queue(jobs);
	need(!shared_collect(&jobs->wheel, 0), "collecting");
	need(stats_of(jobs->wheel.fd).live == jobs->timers, "filing");
}

/* Full arm queues that bring timers forward, make them overdue and cancel them. */
static inline void drain_job(struct jobs *jobs)
{
	uint64_t boundary = next_boundary(), start = boundary + 300 * MS;
	int round, i;

	file_all(jobs, start);
	sleep_until(start - 60 * MS);
	irqoff_begin();
	for (round = 0; round < 12; round++) {
		for (i = 0; i < ENTRIES; i++) {
			uint64_t deadlines[] = {
				start - random_below(&jobs->seed, MS),
				1,
				KTWHEEL_NEVER,
			};

			set_timer(jobs, random_below(&jobs->seed, jobs->timers),
				  deadlines[round % 3]);
		}
		drain(jobs);
		empty_expiry_queue(jobs);
	}
	end_job(jobs, "shared-drain");
}

/* A full arm queue meets an empty expiry queue, and enough ready timers to fill it. */
static inline void refill_job(struct jobs *jobs)
{
	uint64_t later = next_boundary();
	int round, id;

	file_all(jobs, later);
	irqoff_begin();
	for (round = 0; round < 10; round++) {
		for (id = 0; id < 3 * ENTRIES; id++)
			set_timer(jobs, id, id < 2 * ENTRIES ? 1 : later - id);
		empty_expiry_queue(jobs);
		drain(jobs);
		need(shared_unread(&jobs->wheel) == ENTRIES, "refilling");
		empty_expiry_queue(jobs);
	}
	end_job(jobs, "shared-refill");
}

/* The timers fall due and nobody takes them, until the second job does. */
static inline void expiry_jobs(const struct jobs *jobs)
{
	const struct shared *wheel = &jobs->wheel;
	uint64_t due = next_boundary();
	uint32_t taken = 0;

	file_all(jobs, due);
	sleep_until(due - 60 * MS);
	irqoff_begin();
	readable(wheel->fd, -1);
	spin_until(due + 20 * MS);
	end_job(jobs, "shared-cascade-and-expire");
	need(wheel->queues->backlog, "making a backlog");

	irqoff_begin();
	while (taken < jobs->timers && taken < MOST_READ) {
		need(shared_collect(wheel, KTWHEEL_NEVER) >= 0, "collecting");
		taken += shared_unread(wheel);
		empty_expiry_queue(jobs);
	}
	end_job(jobs, "shared-backlog");
}

/* The kernel meets timers that a store has postponed, or else has cancelled. */
static inline void store_job(struct jobs *jobs, bool postpone)
{
	volatile struct ktwheel_shared_timer *timers = jobs->wheel.timers;
	uint64_t due = next_boundary();
	uint32_t id;

	file_all(jobs, due);
	sleep_until(due - 100 * MS);
	for (id = 0; id < jobs->timers; id++)
		timers[id].deadline_ns =
			postpone ? due + SECOND + (id * 7919ULL << 20) % HOUR :
				   KTWHEEL_NEVER;
	irqoff_begin();
	spin_until(due + 20 * MS);
	end_job(jobs, postpone ? "shared-postponed" : "shared-cancelled");
	need(!shared_collect(&jobs->wheel, 0) && !shared_unread(&jobs->wheel) &&
		     timers[0].filed_ns >= due + SECOND,
	     "moving timers by stores");
}

/* Nonsense in all of the mapping, and then in all but the ids of the arm queue. */
static inline void garbage_job(struct jobs *jobs)
{
	const struct shared *wheel = &jobs->wheel;
	uint32_t some = jobs->timers < MOST_READ ? jobs->timers : MOST_READ;
	uint64_t due = next_boundary(), *seed = &jobs->seed;
	int round, i;

	file_all(jobs, due);
	sleep_until(due - 25 * MS);
	irqoff_begin();
	for (round = 0; round < 20; round++) {
		scribble(wheel->timers, some * sizeof(*wheel->timers), seed);
		scribble(wheel->queues, sizeof(*wheel->queues), seed);
		for (i = 0; i < ENTRIES && round % 2; i++) {
			wheel->queues->arms[i].id = random_below(seed, some);
			wheel->queues->arms[i].grain = random_below(seed, 64);
		}
		drain(jobs);
		need(shared_collect(wheel, 0) >= 0, "collecting");
		spin_until(now_ns() + 200 * US);
	}
	end_job(jobs, "shared-garbage");
}

/*
 * Only the last timer of each page is pending, which makes the longest search. It
 * also leaves nothing to free, for the page allocator has long stretches of its own.
 */
static inline void trim_job(struct jobs *jobs)
{
	const struct shared *wheel = &jobs->wheel;
	uint32_t page_ids = PAGE / sizeof(*wheel->timers), id;

	for (id = 0; id < jobs->timers; id++)
		set_timer(jobs, id,
			  (id + 1) % page_ids && id + 1 < jobs->timers ?
				  KTWHEEL_NEVER :
				  now_ns() + HOUR);
	drain(jobs);
	munmap((void *)wheel->timers, jobs->timers * sizeof(*wheel->timers));
	irqoff_begin();
	need(!TRIM(wheel->fd, 0, UINT32_MAX), "trimming");
	end_job(jobs, "shared-trim");
}

static inline void run_shared_jobs(struct jobs *jobs)
{
	struct shared *wheel = &jobs->wheel;

	jobs->seed = 1;
	need(!share(wheel, open_for_jobs(jobs), jobs->timers), "sharing");
	drain_job(jobs);
	refill_job(jobs);
	expiry_jobs(jobs);
	store_job(jobs, true);
	store_job(jobs, false);
	garbage_job(jobs);
	shared_repair(wheel);
	trim_job(jobs);
	munmap((void *)wheel->queues, sizeof(*wheel->queues));
	close(wheel->fd);
}

#endif /* SELFTESTS_IRQOFF_JOBS_H */
