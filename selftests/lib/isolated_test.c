// SPDX-License-Identifier: GPL-2.0-only
/* Groups: isolated */
/*
 * A wheel that is used from CPU 1 of a guest with "isolcpus=1 nohz_full=1".
 *
 * The driver spares that CPU only while it keeps up. The guest must therefore count
 * instructions, so that a busy host cannot make the driver late.
 */
#include "lib.h"

#define TRACING "/sys/kernel/tracing/"
#define MANY 2000

static struct probe many[MANY];

/* Runs timers that need cascading, and returns the trace of CPU 1. */
static const char *trace_of_use(CHECKS, struct ktw *wheel, bool polls)
{
	int ran = 0, i;

	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, probe_init(&many[i], wheel, i % 2));
	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0, write_text(TRACING "events/timer/hrtimer_start/filter",
				"common_pid != 0"));
	ASSERT_EQ(0,
		  write_text(TRACING "events/timer/hrtimer_start/enable", "1"));
	ASSERT_EQ(0, write_text(TRACING "events/ktwheel/ktwheel_cascade/enable",
				"1"));
	close(open(TRACING "trace", O_WRONLY | O_TRUNC));

	if (polls)
		ASSERT_GE(ktw_fd(wheel), 0);
	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, ktw_arm_in(&many[i].timer,
					8 * SECOND / 10 - i * 100 * US));
	while (ran < MANY) {
		i = polls && readable(ktw_fd(wheel), -1) ?
			    ktw_dispatch(wheel, 0) :
			    ktw_wait(wheel, KTW_NEVER);
		ASSERT_GE(i, 0);
		ran += i;
	}
	ASSERT_EQ(0, write_text(TRACING "events/enable", "0"));
	ASSERT_EQ(0, pin_to_cpu(0));
	ktw_close(wheel);
	return read_text(TRACING "per_cpu/cpu1/trace");
}

static bool has_timer_work(const char *trace)
{
	return strstr(trace, "ktwheel_cascade") || strstr(trace, "[ktwheel]") ||
	       strstr(trace, "function=hrtimer_wakeup") ||
	       strstr(trace, "function=timerfd_tmrproc");
}

static struct ktw *open_with_driver_on_cpu_0(CHECKS, enum ktw_backend backend)
{
	struct ktw *wheel;
	cpu_set_t cpus;

	ASSERT_TRUE(counting_instructions());
	ASSERT_STREQ("1\n", read_text("/sys/devices/system/cpu/isolated"));
	ASSERT_STREQ("1\n", read_text("/sys/devices/system/cpu/nohz_full"));
	ASSERT_EQ(0, pin_to_cpu(1));
	ASSERT_EQ(0,
		  OPEN(&wheel, backend, KTW_DRIVER_THREAD, .tick_ns = 4 * MS));
	CPU_ZERO(&cpus);
	CPU_SET(0, &cpus);
	ASSERT_EQ(0, ktw_set_thread_cpus(wheel, sizeof(cpus), &cpus));
	ASSERT_EQ(0, ktw_set_thread_priority(wheel, 80));
	sleep_ns(100 * MS);
	return wheel;
}

TEST(without_a_driver_the_isolated_cpu_does_the_work)
{
	struct ktw *wheel;

	ASSERT_EQ(0, OPEN(&wheel, KTW_BACKEND_KERNEL, .tick_ns = 4 * MS));
	EXPECT_TRUE(has_timer_work(trace_of_use(_metadata, wheel, true)));
}

TEST(poller_causes_no_timer_and_no_cascade_on_its_cpu)
{
	const char *trace = trace_of_use(
		_metadata,
		open_with_driver_on_cpu_0(_metadata, KTW_BACKEND_KERNEL), true);

	EXPECT_FALSE(has_timer_work(trace)) TH_LOG("%.2000s", trace);
}

TEST(waiter_causes_no_timer_and_no_cascade_on_its_cpu)
{
	const char *trace =
		trace_of_use(_metadata,
			     open_with_driver_on_cpu_0(_metadata,
						       KTW_BACKEND_KERNEL),
			     false);

	EXPECT_FALSE(has_timer_work(trace)) TH_LOG("%.2000s", trace);
}

TEST(fallbacks_poller_starts_no_timer_on_its_cpu)
{
	const char *trace =
		trace_of_use(_metadata,
			     open_with_driver_on_cpu_0(_metadata,
						       KTW_BACKEND_TIMERFD),
			     true);

	EXPECT_FALSE(has_timer_work(trace)) TH_LOG("%.2000s", trace);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
