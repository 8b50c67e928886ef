// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: irqoff TIMERS
 *
 * Puts a wheel through each job that takes its lock, with ktwheel_irqoff.ko
 * watching, and prints "JOB NANOSECONDS" for the longest interrupt delay.
 */
#include "device/calls.h"
#include "irqoff.h"

static uint32_t timers;
static int fd;

static void need(bool done, const char *what)
{
	if (!done)
		err(1, "%s", what);
}

static void end(const char *job, const char *kind)
{
	printf("%s%s %ld\n", job, kind, irqoff_end());
}

static void watch_until(uint64_t time)
{
	while (now_ns() < time)
		;
}

static void run(const char *kind, uint16_t flags, uint64_t tick, uint64_t step)
{
	static struct ktwheel_record records[10000];
	uint32_t some = timers < 10000 ? timers : 10000, id;
	/* On a boundary of every level that matters here. */
	uint64_t due = (now_ns() + 4 * SECOND) & -(1ULL << 30);
	struct ktwheel_op model = { .flags = flags, .period_ns = HOUR };
	struct ktwheel_ring *ring;

	fd = open_wheel(0);
	ring = map_shared(fd, sizeof(*ring), KTWHEEL_MAP_RING);
	need(ring && !CONFIGURE(fd, .set = KTWHEEL_SET_TICK, .tick_ns = tick),
	     KTWHEEL_DEVICE);
	model.deadline_ns = due + 1;
	need(!arm_many(fd, 0, timers, model, step), "arming");

	irqoff_begin();
	need(!arm_many(fd, 0, some, model, step), "arming");
	end("batch", kind);

	for (id = 0; id < KTWHEEL_RING_ENTRIES && id < timers; id++) {
		model.id = id;
		ring->ops[ring->tail++] = model;
	}
	irqoff_begin();
	need(!CALL(fd, DRAIN, &(uint64_t){ 0 }), "draining");
	end("drain", kind);

	sleep_ns(due - 60 * MS - now_ns());
	irqoff_begin();
	readable(fd, -1);
	watch_until(due + 20 * MS);
	end("cascade-and-expire", kind);

	irqoff_begin();
	need(read(fd, records, sizeof(records)) > 0, "reading");
	end("read", kind);

	irqoff_begin();
	need(CALL(fd, CANCEL_ALL, 0) == timers, "cancelling");
	end("cancel-all", kind);
	munmap(ring, sizeof(*ring));
	close(fd);
}

int main(int argc, char **argv)
{
	timers = argc == 2 ? atoi(argv[1]) : 0;
	if (!timers)
		errx(2, "usage: irqoff TIMERS");
	need(!mlockall(MCL_CURRENT), "mlockall");

	irqoff_begin();
	watch_until(now_ns() + 20 * MS);
	end("nothing", "");
	run("", KTWHEEL_ARM_MAPPED, KTWHEEL_TICK_DEFAULT_NS, 200);
	/* With so long a tick they are all in the heap at once. */
	run("-exact", KTWHEEL_ARM_MAPPED | KTWHEEL_ARM_EXACT, SECOND, 200);
	return 0;
}
