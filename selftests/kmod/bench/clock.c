// SPDX-License-Identifier: GPL-2.0-only
/*
 * Measures cost and lets time pass. User-Mode Linux must be booted with
 * "time-travel=inf-cpu", so that its clock moves only when it is told to.
 */
#include <linux/delay.h>
#include <linux/sched.h>
#include <linux/unistd.h>

#include "bench.h"

#ifdef CONFIG_UML

/* A step goes this far past the clock's event, because the clock is coarse. */
#define LATENCY_NS 1000

/* The whole kernel is one thread of the host, so this is that thread's CPU time. */
u64 bench_cpu_ns(void)
{
	struct __kernel_timespec time;
	long call = __NR_clock_gettime;

	asm volatile("syscall"
		     : "+a"(call), "=m"(time)
		     : "D"(CLOCK_THREAD_CPUTIME_ID), "S"(&time)
		     : "rcx", "r11");
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

/*
 * Steps from one clock event to the next for at least @duration, and returns the cost.
 * Sleeping would add the cost of the idle loop to each interrupt.
 */
u64 bench_pass_time(u64 duration)
{
	u64 start = bench_cpu_ns(), passed = 0, step;
	struct hrtimer timer;

	/* This timer only leads to the CPU's base, which knows the next event. */
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	for (; passed < duration; passed += step) {
		local_irq_disable();
		step = LATENCY_NS +
		       max(timer.base->cpu_base->expires_next - ktime_get(), 0);
		ndelay(step);
		local_irq_enable();
		cond_resched();
	}
	return bench_cpu_ns() - start;
}

#else

/* Under instruction counting, each instruction takes a nanosecond. */
u64 bench_cpu_ns(void)
{
	return ktime_get_ns();
}

/* Sleeps. The cost of the interrupts is not measured here. */
u64 bench_pass_time(u64 duration)
{
	msleep(DIV_ROUND_UP(duration, NSEC_PER_MSEC));
	return 0;
}

#endif
