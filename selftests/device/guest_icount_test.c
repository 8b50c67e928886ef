// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks the guest itself, without using the module. The other tests that count
 * instructions bound how late a timer is, so the guest must add no long delay of
 * its own. This needs "selftests/vm/run --icount".
 */
#include "harness.h"

#define SLEEPS 100

static int compare(const void *a, const void *b)
{
	const uint64_t *left = a, *right = b;

	return (*left > *right) - (*left < *right);
}

/* The 90th percentile leaves out the few wake-ups that meet other work. */
static uint64_t p90_lateness(uint64_t duration)
{
	uint64_t late[SLEEPS];
	int i;

	for (i = 0; i < SLEEPS; i++) {
		uint64_t deadline = now_ns() + duration;

		sleep_ns(duration);
		late[i] = now_ns() - deadline;
	}
	qsort(late, SLEEPS, sizeof(*late), compare);
	return late[SLEEPS * 9 / 10];
}

/*
 * If the kernel misjudges the rate of its timer device, an interrupt is late in
 * proportion to the time for which the CPU was idle. The length of the long sleep
 * is unrelated to the periods of the kernel's own timers, which also end that time.
 */
TEST(long_sleep_ends_as_promptly_as_a_short_one)
{
	uint64_t after_short, after_long;

	ASSERT_TRUE(counting_instructions());
	ASSERT_EQ(0, set_fifo(80));
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	after_short = p90_lateness(20 * MS);
	after_long = p90_lateness(1237 * MS);
	TH_LOG("%d ns late after a short sleep, %d after a long one",
	       (int)after_short, (int)after_long);
	EXPECT_LE(after_long, after_short + 5 * US);
}

/*
 * For some milliseconds after a process ends, RCU callbacks free its memory. In a
 * softirq they keep even a real-time thread of the next test waiting, for some tens
 * of microseconds. PREEMPT_RT runs them in a thread that can be preempted, and so
 * does any kernel that is booted with "rcutree.use_softirq=0".
 */
TEST(rcu_callbacks_never_run_in_a_softirq)
{
	const char *row = strstr(read_text("/proc/softirqs"), "RCU:");
	unsigned int softirqs;

	ASSERT_NE(NULL, row);
	ASSERT_EQ(1, sscanf(row, "RCU: %u", &softirqs));
	EXPECT_EQ(0, softirqs);
}

TEST_HARNESS_MAIN
