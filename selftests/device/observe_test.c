// SPDX-License-Identifier: GPL-2.0-only
/* Statistics, fdinfo, debugfs and tracepoints. */
#include "device.h"

#define TRACING "/sys/kernel/tracing/"

static const char *describe(int fd)
{
	char path[40];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_text(path);
}

static unsigned int serial_of(int fd)
{
	return atoi(strchr(strstr(describe(fd), "ktwheel-wheel:"), '\t'));
}

/* A tick so fine that a few milliseconds need a cascade. */
static void run_a_cascade(CHECKS, int fd, int timers)
{
	struct ktwheel_op model = {
		.flags = KTWHEEL_ARM_RELATIVE,
		.deadline_ns = 30 * MS,
	};

	ASSERT_EQ(0, CONFIGURE(fd, .tick_ns = US, .budget = 16,
			       .set = KTWHEEL_SET_TICK | KTWHEEL_SET_BUDGET));
	ASSERT_EQ(0, arm_in(fd, timers, HOUR));
	ASSERT_EQ(0, arm_many(fd, 0, timers, model, 0));
	ASSERT_EQ(1, cancel(fd, timers));
	while (stats_of(fd).ready < timers)
		sleep_ns(10 * MS);
}

TEST_F(wheel, statistics_count_what_happened)
{
	struct ktwheel_stats stats;
	uint64_t histogram = 0;
	int i;

	run_a_cascade(_metadata, self->fd, 100);
	read_one(self->fd);
	stats = stats_of(self->fd);
	EXPECT_EQ(99, stats.live);
	EXPECT_EQ(99, stats.ready);
	EXPECT_EQ(101, stats.arms);
	EXPECT_EQ(1, stats.cancels);
	EXPECT_EQ(100, stats.expiries);
	EXPECT_GE(stats.moves, 90);
	EXPECT_GT(stats.passes_over_budget, 0);
	EXPECT_GT(stats.passes, stats.passes_over_budget);
	/* On PREEMPT_RT, a cascade gets two passes for each interrupt. */
	EXPECT_GE((kernel_is_preempt_rt() ? 2 : 1) * stats.interrupts + 1,
		  stats.passes);
	for (i = 0; i < KTWHEEL_LATENESS_BUCKETS; i++)
		histogram += stats.lateness[i];
	EXPECT_EQ(100, histogram);
}

TEST_F(wheel, lateness_goes_in_the_bucket_of_its_bit_length)
{
	struct ktwheel_record record;
	int bits;

	ASSERT_EQ(0, arm_at(self->fd, 0, now_ns() - 40 * MS));
	record = read_one(self->fd);
	bits = 64 - __builtin_clzll(record.fired_ns - record.deadline_ns);
	EXPECT_EQ(1, stats_of(self->fd).lateness[bits < 31 ? bits : 31]);
}

TEST_F(wheel, fdinfo_shows_settings_and_statistics)
{
	const char *text;

	ASSERT_EQ(0, arm_at(self->fd, 0, 0));
	ASSERT_EQ(0, arm_in(self->fd, 1, HOUR));
	text = describe(self->fd);
	EXPECT_NE(NULL, strstr(text, "ktwheel-tick-ns:\t65536\n"));
	EXPECT_NE(NULL, strstr(text, "ktwheel-live:\t2\nktwheel-ready:\t1\n"));
	EXPECT_NE(NULL,
		  strstr(text, "ktwheel-arms:\t2\nktwheel-cancels:\t0\n"));
	EXPECT_NE(NULL, strstr(text, "ktwheel-expiries:\t1\n"));
	EXPECT_NE(NULL, strstr(text, "ktwheel-lateness:\t0 0 0 "));
}

TEST_F(wheel, debugfs_shows_each_level)
{
	const char *text;
	char title[40];

	ASSERT_EQ(0, arm_in(self->fd, 0, 10 * HOUR));
	ASSERT_EQ(0, arm_in(self->fd, 1, 20 * HOUR));
	snprintf(title, sizeof(title), "wheel %u: 2 live", serial_of(self->fd));
	text = strstr(read_text("/sys/kernel/debug/ktwheel/wheels"), title);
	ASSERT_NE(NULL, text);
	EXPECT_EQ(strstr(text, "level 3"), strstr(text, "level 3: 0 of 128"));
	EXPECT_EQ(strstr(text, "level 4"), strstr(text, "level 4: 2 of 128"));
}

TEST_F(wheel, tracepoints_show_each_kind_of_event)
{
	static const char *const events[] = {
		"arm: wheel=%u id=2 ",	      "cancel: wheel=%u id=2 ",
		"cascade: wheel=%u id=1 ",    "expire: wheel=%u id=0 ",
		"program: wheel=%u expires=",
	};
	unsigned int serial = serial_of(self->fd), i;
	const char *trace;
	char line[60];

	ASSERT_EQ(0, write_text(TRACING "events/ktwheel/enable", "1"));
	run_a_cascade(_metadata, self->fd, 2);
	ASSERT_EQ(0, write_text(TRACING "events/ktwheel/enable", "0"));
	ASSERT_EQ(0, arm_in(self->fd, 777, HOUR));

	trace = read_text(TRACING "trace");
	for (i = 0; i < ARRAY_SIZE(events); i++) {
		snprintf(line, sizeof(line), events[i], serial);
		EXPECT_NE(NULL, strstr(trace, line));
	}
	EXPECT_EQ(NULL, strstr(trace, " id=777 "));
}

TEST_HARNESS_MAIN
