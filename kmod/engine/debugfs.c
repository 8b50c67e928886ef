// SPDX-License-Identifier: GPL-2.0-only
/* ktwheel/wheels in debugfs: every wheel, with the occupancy of its levels. */
#include <linux/debugfs.h>
#include <linux/mutex.h>
#include <linux/seq_file.h>

#include "debugfs.h"
#include "engine.h"

/* Taken only to create, destroy or list wheels; nests outside their locks. */
static DEFINE_MUTEX(engines_lock);
static LIST_HEAD(engines);
static u32 last_serial;
static struct dentry *directory;

void ktwheel_debugfs_add(struct ktwheel_engine *engine)
{
	mutex_lock(&engines_lock);
	engine->wheel.serial = ++last_serial;
	list_add_tail(&engine->link, &engines);
	mutex_unlock(&engines_lock);
}

void ktwheel_debugfs_del(struct ktwheel_engine *engine)
{
	mutex_lock(&engines_lock);
	list_del(&engine->link);
	mutex_unlock(&engines_lock);
}

static void *wheels_start(struct seq_file *seq, loff_t *pos)
{
	mutex_lock(&engines_lock);
	return seq_list_start(&engines, *pos);
}

static void *wheels_next(struct seq_file *seq, void *item, loff_t *pos)
{
	return seq_list_next(item, &engines, pos);
}

static void wheels_stop(struct seq_file *seq, void *item)
{
	mutex_unlock(&engines_lock);
}

static int wheels_show(struct seq_file *seq, void *item)
{
	struct ktwheel_engine *engine =
		list_entry(item, struct ktwheel_engine, link);
	const struct ktwheel_wheel *wheel = &engine->wheel;
	unsigned int used[KTWHEEL_LEVELS] = {}, level, word, shift;
	u64 live, ready;

	raw_spin_lock_irq(&engine->lock);
	for (level = 0; level < KTWHEEL_LEVELS; level++)
		for (word = 0; word < KTWHEEL_BITMAP_WORDS; word++)
			used[level] += hweight64(wheel->occupied[level][word]);
	shift = wheel->shift;
	live = wheel->stats.live;
	ready = wheel->stats.ready;
	raw_spin_unlock_irq(&engine->lock);

	seq_printf(seq, "wheel %u: %llu live, %llu ready\n", wheel->serial,
		   live, ready);
	for (level = 0; level < KTWHEEL_LEVELS; level++)
		seq_printf(seq, "  level %u: %u of %u slots, 2^%u ns each\n",
			   level, used[level], KTWHEEL_SLOTS,
			   shift + level * KTWHEEL_LEVEL_BITS);
	return 0;
}

static const struct seq_operations wheels_sops = {
	.start = wheels_start,
	.next = wheels_next,
	.stop = wheels_stop,
	.show = wheels_show,
};
DEFINE_SEQ_ATTRIBUTE(wheels);

void ktwheel_debugfs_init(void)
{
	directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("wheels", 0400, directory, NULL, &wheels_fops);
}

void ktwheel_debugfs_exit(void)
{
	debugfs_remove(directory);
}
