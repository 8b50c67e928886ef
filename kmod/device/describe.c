// SPDX-License-Identifier: GPL-2.0-only
/* Settings and counters, for the ioctls and for fdinfo. */
#include "describe.h"

void ktwheel_describe_settings(struct ktwheel_device *dev,
			       struct ktwheel_info *info)
{
	ktwheel_engine_get_settings(ktwheel_device_engine(dev), info);
	info->capacity = READ_ONCE(dev->capacity);
}

void ktwheel_describe_stats(struct ktwheel_device *dev,
			    struct ktwheel_stats *stats)
{
	ktwheel_engine_get_stats(ktwheel_device_engine(dev), stats);
	stats->bytes = READ_ONCE(dev->table.bytes);
}

static void show_field(struct seq_file *seq, const char *name, u64 value)
{
	seq_printf(seq, "ktwheel-%s:\t%llu\n", name, value);
}

void ktwheel_describe_fdinfo(struct seq_file *seq, struct file *file)
{
	struct ktwheel_device *dev = file->private_data;
	struct ktwheel_info info = {};
	struct ktwheel_stats stats;
	unsigned int i;

	ktwheel_describe_settings(dev, &info);
	ktwheel_describe_stats(dev, &stats);
	show_field(seq, "wheel", ktwheel_device_wheel(dev)->identity.serial);
	show_field(seq, "clockid", info.clock_id);
	show_field(seq, "tick-ns", info.tick_ns);
	show_field(seq, "budget", info.budget);
	show_field(seq, "live", stats.live);
	show_field(seq, "ready", stats.ready);
	show_field(seq, "arms", stats.arms);
	show_field(seq, "cancels", stats.cancels);
	show_field(seq, "expiries", stats.expiries);
	show_field(seq, "moves", stats.moves);
	show_field(seq, "passes", stats.passes);
	show_field(seq, "passes-over-budget", stats.passes_over_budget);
	show_field(seq, "interrupts", stats.interrupts);
	show_field(seq, "bytes", stats.bytes);
	seq_puts(seq, "ktwheel-lateness:");
	for (i = 0; i < KTWHEEL_LATENESS_BUCKETS; i++)
		seq_put_decimal_ull(seq, i ? " " : "\t", stats.lateness[i]);
	seq_putc(seq, '\n');
}
