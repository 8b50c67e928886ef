// SPDX-License-Identifier: GPL-2.0-only
/* Creating a subject's timers and operating on many of them. */
#include "bench.h"

#define TURN_OPS 1024
#define FIRST_TURN_OPS 64

void (*expired)(uint32_t id);
uint64_t periods_ended;
uint64_t turn_time;

/* Returns zeroed memory that has been touched, so no page fault is measured later. */
void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);
	size_t offset;

	if (!memory)
		stop("no-memory");
	for (offset = 0; offset < count * size; offset += 4096)
		((volatile char *)memory)[offset] = 0;
	return memory;
}

/* From @low up to but not including @high. Every run gets the same series. */
uint64_t random_between(uint64_t low, uint64_t high)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005ULL + 1442695040888963407ULL;
	return high > low ? low + (state >> 20) % (high - low) : low;
}

uint32_t *shuffled_ids(uint32_t count)
{
	uint32_t *ids = allocate(count, sizeof(*ids)), i;

	for (i = 0; i < count; i++) {
		uint32_t other = random_between(0, i + 1);

		ids[i] = ids[other];
		ids[other] = i;
	}
	return ids;
}

static void must_create(int err)
{
	if (err == -ENOMEM)
		stop("no-memory");
	if (err == -EMFILE || err == -ENFILE || err == -EAGAIN ||
	    err == -ENOSPC || err == -E2BIG || err == -EDQUOT)
		stop("over-limit");
	if (err == -ENOENT || err == -EACCES || err == -EPERM)
		stop("unavailable");
	must(err, "cannot create timers");
}

/* Opens run.subject, but creates none of its timers. */
void open_instance(struct setup setup)
{
	setup.priority = run.priority;
	setup.preempt_rt = run.preempt_rt;
	must_create(run.subject->open(&setup));
}

void open_timers(struct setup setup)
{
	uint32_t id;

	open_instance(setup);
	stage_begin();
	for (id = 0; run.subject->create && id < setup.timers; id++) {
		must_create(run.subject->create(id));
		if (id % TURN_OPS == TURN_OPS - 1)
			stage_progress(id, setup.timers);
	}
}

/* Makes the operations, and flushes them. */
void apply(const struct subject *subject, const struct op *ops, uint32_t count)
{
	const struct op *op, *end = ops + count;

	for (op = ops; op < end; op++)
		must(op->deadline ? subject->arm(op->id, op->deadline) :
				    subject->cancel(op->id),
		     "an operation failed");
	if (subject->flush)
		must(subject->flush(), "cannot flush");
}

/*
 * Makes the operations in as many turns as they need, as one stage. The first
 * turn is short, so that a very slow subject is stopped early.
 */
void apply_all(const struct op *ops, uint32_t count)
{
	uint32_t done, step;

	stage_begin();
	for (done = 0; done < count; done += step) {
		step = min_u64(count - done, done ? TURN_OPS : FIRST_TURN_OPS);
		apply(run.subject, ops + done, step);
		stage_progress(done + step, count);
	}
}

/* Arms @count timers from id @first, with deadlines spread evenly over @span. */
void arm_spread(uint32_t first, uint32_t count, uint64_t from, uint64_t span)
{
	struct op ops[TURN_OPS];
	uint32_t done, step, i;

	stage_begin();
	for (done = 0; done < count; done += step) {
		step = min_u64(count - done, TURN_OPS);
		for (i = 0; i < step; i++) {
			ops[i].id = first + done + i;
			ops[i].deadline = from + span / count * (done + i);
		}
		apply(run.subject, ops, step);
		stage_progress(done + step, count);
	}
}

/* Gives the subject at least one chance to deliver, even if @time has passed. */
void wait_until(uint64_t time)
{
	do
		must(run.subject->wait(time), "cannot wait");
	while (now_ns() < time);
}
