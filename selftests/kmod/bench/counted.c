// SPDX-License-Identifier: GPL-2.0-only
/* What only instruction counting shows. It needs a guest with one CPU. */
#include <linux/kprobes.h>

#include "bench.h"

#define PACKETS 1000

/* The mean time between expiries, and between packets. */
#define SPACING_NS 2000

static unsigned int programmings, interrupts;

static bool no_packet(struct item **peer, u64 now)
{
	return true;
}

static noinline s64 send_packets(bool (*packet)(struct item **peer, u64 now))
{
	u64 start, i;
	s64 cost;

	OPTIMIZER_HIDE_VAR(packet);
	local_irq_disable();
	start = bench_cpu_ns();
	for (i = 0; i < PACKETS; i++)
		WARN_ON_ONCE(!packet(bench_items, start + i * SPACING_NS));
	cost = bench_cpu_ns() - start;
	local_irq_enable();
	return cost;
}

/* One peer sends, while the other timers wait for about as long as its own. */
static void count_packet(const struct subject *subject)
{
	s64 cost;

	bench_plan((KEEPALIVE_S - 5) * NSEC_PER_SEC, 10 * NSEC_PER_SEC);
	bench_sweep(subject, subject->arm);
	subject->cancel(bench_items[1], 0);
	subject->packet(bench_items, ktime_get_ns());
	cost = send_packets(subject->packet) - send_packets(no_packet);
	bench_report("packet %lld\n", DIV_ROUND_CLOSEST(cost, PACKETS));
	bench_sweep(subject, subject->cancel);
}

/* Lets every timer expire. The counters leave the arming out. */
static int expire_all(const struct subject *subject)
{
	u64 span = (u64)bench_timers * SPACING_NS;
	u64 delay = 600 * NSEC_PER_MSEC + span;

	bench_plan(delay, span);
	bench_expect_expiries();
	bench_sweep(subject, subject->arm);
	programmings = 0;
	interrupts = 0;
	while (bench_waiting())
		bench_pass_time(span);
	return bench_check_expiries();
}

static int count_programming(struct kprobe *probe, struct pt_regs *regs)
{
	programmings++;
	return 0;
}

static int count_interrupt(struct kprobe *probe, struct pt_regs *regs)
{
	interrupts++;
	return 0;
}

static int count_programmings(const struct subject *subject)
{
	struct kprobe *probes[] = {
		&(struct kprobe){ .symbol_name = "clockevents_program_event",
				  .pre_handler = count_programming },
		&(struct kprobe){ .symbol_name = "hrtimer_interrupt",
				  .pre_handler = count_interrupt },
	};
	int err = register_kprobes(probes, ARRAY_SIZE(probes)), hundredths;

	if (err)
		return err;
	err = expire_all(subject);
	hundredths = DIV_ROUND_CLOSEST(100 * programmings, interrupts ?: 1);
	unregister_kprobes(probes, ARRAY_SIZE(probes));
	bench_report("programmings %d.%02d\n", hundredths / 100,
		     hundredths % 100);
	return err;
}

int bench_counted(const struct subject *subject)
{
	int err;

	count_packet(subject);
	err = expire_all(subject);
	bench_report("worst-late %llu\n", bench_worst_late_ns);
	/* timer_list runs from the scheduler's tick, and programs no clock itself. */
	return err || subject->convert ? err : count_programmings(subject);
}
