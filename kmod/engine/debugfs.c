// SPDX-License-Identifier: GPL-2.0-only
/* ktwheel/wheels in debugfs: every wheel, with the occupancy of its levels. */
#include <linux/debugfs.h>
#include <linux/mutex.h>
#include <linux/seq_file.h>

#include "debugfs.h"

/* This is taken only to create, destroy or list wheels, and outside their locks. */
static DEFINE_MUTEX(listings_lock);
static LIST_HEAD(listings);
static u32 last_serial;
static struct dentry *directory;

void ktwheel_debugfs_add(struct ktwheel_listing *listing,
			 struct ktwheel_wheel *wheel,
			 raw_spinlock_t *wheel_lock)
{
	listing->wheel = wheel;
	listing->wheel_lock = wheel_lock;
	mutex_lock(&listings_lock);
	wheel->identity.serial = ++last_serial;
	list_add_tail(&listing->link, &listings);
	mutex_unlock(&listings_lock);
}

void ktwheel_debugfs_del(struct ktwheel_listing *listing)
{
	mutex_lock(&listings_lock);
	list_del(&listing->link);
	mutex_unlock(&listings_lock);
}

static void *wheels_start(struct seq_file *seq, loff_t *pos)
{
	mutex_lock(&listings_lock);
	return seq_list_start(&listings, *pos);
}

static void *wheels_next(struct seq_file *seq, void *item, loff_t *pos)
{
	return seq_list_next(item, &listings, pos);
}

static void wheels_stop(struct seq_file *seq, void *item)
{
	mutex_unlock(&listings_lock);
}

static int wheels_show(struct seq_file *seq, void *item)
{
	struct ktwheel_listing *listing =
		list_entry(item, struct ktwheel_listing, link);
	const struct ktwheel_wheel *wheel = listing->wheel;
	unsigned int used[KTWHEEL_LEVELS] = {}, level, word, shift;
	u64 live, ready;

	raw_spin_lock_irq(listing->wheel_lock);
	for (level = 0; level < KTWHEEL_LEVELS; level++)
		for (word = 0; word < KTWHEEL_BITMAP_WORDS; word++)
			used[level] += hweight64(wheel->occupied[level][word]);
	shift = wheel->shift;
	live = wheel->stats.live;
	ready = wheel->stats.ready;
	raw_spin_unlock_irq(listing->wheel_lock);

	seq_printf(seq, "wheel %u: %llu live, %llu ready\n",
		   wheel->identity.serial, live, ready);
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
