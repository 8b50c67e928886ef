// SPDX-License-Identifier: GPL-2.0-only
#include "describe.h"

void ktwheel_describe_settings(struct ktwheel_device *dev,
			       struct ktwheel_info *info)
{
	struct ktwheel_engine *engine = &dev->drive.engine;

	raw_spin_lock_irq(&engine->lock);
	info->now_ns = ktwheel_engine_now(engine);
	info->tick_ns = BIT_ULL(engine->wheel.shift);
	info->clock_id = engine->clock->id;
	info->budget = engine->budget;
	info->capacity = dev->capacity;
	raw_spin_unlock_irq(&engine->lock);
}

void ktwheel_describe_stats(struct ktwheel_device *dev,
			    struct ktwheel_stats *stats)
{
	raw_spin_lock_irq(&dev->drive.engine.lock);
	*stats = dev->drive.engine.wheel.stats;
	raw_spin_unlock_irq(&dev->drive.engine.lock);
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
	show_field(seq, "wheel", dev->drive.engine.wheel.serial);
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
