// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two writers and two readers on one descriptor. Each arming has a number for a
 * cookie, and a line in a ledger that exactly one delivery, cancel or re-arm may
 * close. A writer has ids of its own, so it knows which arming it has ended.
 */
#include "stress.h"

#define WRITERS 2
#define READERS 2
#define IDS 512 /* for each writer */
#define LINES (1 << 20)
#define BATCH 40

struct line {
	atomic_bool open;
	uint32_t id;
	uint64_t deadline, period;
	atomic_ullong periods;
};

struct worker {
	pthread_t thread;
	unsigned int index;
	uint64_t seed;
	struct line *latest[IDS];
};

static struct line ledger[LINES];
static atomic_uint lines_used;
static atomic_bool writers_done;
static struct totals *counts;
static uint64_t deadline_to_stop;
static int fd;

static struct ktwheel_op random_op(struct worker *worker)
{
	uint64_t *seed = &worker->seed;
	struct ktwheel_op op = {
		.id = worker->index * IDS + random_below(seed, IDS),
	};
	struct line *line;

	if (!random_below(seed, 4)) {
		op.opcode = KTWHEEL_OP_CANCEL;
		return op;
	}
	op.flags = random_below(seed, 3) ? 0 : KTWHEEL_ARM_EXACT;
	op.deadline_ns = now_ns() + random_delay(seed) - 100 * US;
	op.period_ns = random_below(seed, 50) ? 0 : MS + random_delay(seed);
	op.slack_ns = random_below(seed, 10) ? 0 : random_delay(seed);
	op.cookie = lines_used++;
	line = &ledger[op.cookie];
	*line = (struct line){ true, op.id, op.deadline_ns, op.period_ns };
	return op;
}

static void close_line(struct line *line, atomic_ullong *counter)
{
	REQUIRE(line && atomic_exchange(&line->open, false));
	++*counter;
}

static void book(struct worker *worker, const struct ktwheel_op *op,
		 int was_pending)
{
	struct line **latest = &worker->latest[op->id % IDS];

	REQUIRE(was_pending == 0 || was_pending == 1);
	if (was_pending)
		close_line(*latest, &counts->cancels);
	else
		REQUIRE(!*latest || !(*latest)->period);
	*latest = op->opcode == KTWHEEL_OP_ARM ? &ledger[op->cookie] : NULL;
	counts->armings += !!*latest;
	counts->operations++;
}

/* A lone arm does not say what it replaced, so it follows a cancel. */
static void submit_one(struct worker *worker)
{
	struct ktwheel_op op = random_op(worker);
	struct ktwheel_op stop = { op.id, KTWHEEL_OP_CANCEL };

	book(worker, &stop, cancel(fd, op.id));
	if (op.opcode == KTWHEEL_OP_ARM)
		book(worker, &op, CALL(fd, ARM, &op));
}

static void submit_batch(struct worker *worker)
{
	uint32_t count = random_below(&worker->seed, BATCH), i;
	bool spoil = !random_below(&worker->seed, 4);
	struct ktwheel_op ops[BATCH + 2];
	uint8_t results[BATCH + 2];
	struct ktwheel_batch batch = { (uintptr_t)ops, (uintptr_t)results,
				       count + 2 * spoil };

	for (i = 0; i < count; i++)
		ops[i] = random_op(worker);
	ops[count] = (struct ktwheel_op){ .opcode = 7 };
	/* This would be delivered with a cookie that no line has. */
	ops[count + 1] = (struct ktwheel_op){ .cookie = LINES };
	REQUIRE(CALL(fd, BATCH, &batch) == (spoil ? -EINVAL : 0));
	REQUIRE(batch.done == count);
	for (i = 0; i < count; i++)
		book(worker, &ops[i], results[i]);
}

/* Calls that must fail, or at least leave every timer alone. */
static void meddle(uint64_t *seed)
{
	uint32_t id = random_below(seed, WRITERS * IDS);
	uint64_t value = random_next(seed);
	int other;

	switch (value % 8) {
	case 0:
		REQUIRE(ARM(fd, .id = id, .flags = value | 8) == -EINVAL);
		break;
	case 1:
		REQUIRE(arm_at(fd, value | 1U << 31, 0) == -ERANGE);
		break;
	case 2:
		REQUIRE(ioctl(fd, KTWHEEL_IOC_BATCH, value | 1ULL << 63) < 0);
		break;
	case 3:
		REQUIRE(state_of(fd, id) >= 0);
		break;
	case 4:
		REQUIRE(!CALL(fd, NEXT, &value));
		break;
	case 5:
		REQUIRE(!CONFIGURE(fd, .set = KTWHEEL_SET_BUDGET,
				   .budget = 16 + value / 8 % 200));
		break;
	case 6:
		REQUIRE(!RESERVE(fd, .first_id = value / 8 % 100000,
				 .count = id));
		break;
	default:
		other = open_wheel(0);
		REQUIRE(!arm_in(other, id, random_below(seed, 100 * US)));
		close(other);
	}
	counts->operations++;
}

static void *write_timers(void *arg)
{
	struct worker *worker = arg;
	struct ktwheel_op op;

	pin_to_cpu(worker->index);
	while (now_ns() < deadline_to_stop && lines_used < LINES - 1000) {
		unsigned int choice = random_below(&worker->seed, 16);

		if (choice < 5)
			submit_batch(worker);
		else if (choice < 7)
			meddle(&worker->seed);
		else if (choice < 15)
			submit_one(worker);
		else
			sleep_ns(random_below(&worker->seed, 500 * US));
	}
	/* One-shots are left to fire, so that a lost one is noticed. */
	op = (struct ktwheel_op){ .opcode = KTWHEEL_OP_CANCEL };
	for (op.id = 0; op.id < IDS; op.id++)
		if (worker->latest[op.id] && worker->latest[op.id]->period)
			book(worker, &op,
			     cancel(fd, worker->index * IDS + op.id));
	return NULL;
}

static void check_record(const struct ktwheel_record *record, uint64_t now)
{
	struct line *line = &ledger[record->cookie % LINES];

	REQUIRE(record->cookie < lines_used && record->id == line->id);
	REQUIRE(record->deadline_ns <= record->fired_ns);
	REQUIRE(record->fired_ns <= now);
	if (line->period) {
		uint64_t since = record->deadline_ns - line->deadline;

		REQUIRE(since % line->period == 0);
		REQUIRE(record->count <= since / line->period + 1);
		line->periods += record->count;
		REQUIRE(line->periods <=
			(now_ns() - line->deadline) / line->period + 1);
	} else {
		REQUIRE(record->deadline_ns == line->deadline);
		close_line(line, &counts->deliveries);
	}
}

static void *read_timers(void *arg)
{
	struct ktwheel_record *room = before_a_hole(64 * RECORD + 7);
	struct worker *worker = arg;

	pin_to_cpu(worker->index);
	while (!writers_done || stats_of(fd).live) {
		uint64_t choice = random_next(&worker->seed), now;
		/* The buffer may end early, or its page be gone. */
		struct ktwheel_record *records = room + choice / 8 % 65;
		long count, i;

		if (choice % 64 == 0)
			madvise((void *)((uintptr_t)room & -PAGE), PAGE,
				MADV_DONTNEED);
		if (choice & 1) {
			count = wait_for(fd, records, 32, now_ns() + 5 * MS);
		} else {
			readable(fd, 5);
			count = result(read(fd, records, 32 * RECORD));
			count = count < 0 ? count : count / RECORD;
		}
		REQUIRE(count >= 0 || count == -EAGAIN ||
			(count == -EFAULT && records == room + 64));
		now = now_ns();
		for (i = 0; i < count; i++)
			check_record(&records[i], now);
		counts->operations++;
	}
	munmap((void *)((uintptr_t)room & -PAGE), 2 * PAGE);
	return NULL;
}

void stress_device(uint64_t seed, uint64_t end, struct totals *totals)
{
	static struct worker workers[WRITERS + READERS];
	unsigned int i;

	fd = open_wheel(O_NONBLOCK);
	REQUIRE(!CONFIGURE(fd, .set = KTWHEEL_SET_TICK,
			   .tick_ns = US << random_below(&seed, 11)));
	counts = totals;
	deadline_to_stop = end;
	lines_used = 0;
	writers_done = false;

	for (i = 0; i < WRITERS + READERS; i++) {
		workers[i] = (struct worker){
			.index = i % WRITERS,
			.seed = random_next(&seed),
		};
		REQUIRE(!pthread_create(&workers[i].thread, NULL,
					i < WRITERS ? write_timers :
						      read_timers,
					&workers[i]));
	}
	for (i = 0; i < WRITERS + READERS; i++) {
		writers_done = i >= WRITERS;
		pthread_join(workers[i].thread, NULL);
	}
	for (i = 0; i < lines_used; i++)
		REQUIRE(!ledger[i].open);
	close(fd);
}
