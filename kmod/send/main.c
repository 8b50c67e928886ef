// SPDX-License-Identifier: GPL-2.0-only
/* The module, and /dev/ktwheel_send as a file. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "ioctl.h"
#include "outbox.h"
#include "slots.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int send_open(struct inode *inode, struct file *file)
{
	struct outbox *outbox = outbox_create();

	if (IS_ERR(outbox))
		return PTR_ERR(outbox);
	file->private_data = outbox;
	return nonseekable_open(inode, file);
}

static int send_flush(struct file *file, fl_owner_t table)
{
	struct outbox *outbox = file->private_data;

	if (table == outbox->table) {
		mutex_lock(&outbox->mutex);
		outbox_end(outbox);
		mutex_unlock(&outbox->mutex);
	}
	return 0;
}

static int send_release(struct inode *inode, struct file *file)
{
	outbox_destroy(file->private_data);
	return 0;
}

static void send_show_fdinfo(struct seq_file *out, struct file *file)
{
	struct outbox *outbox = file->private_data;
	struct outbox_counters counters;

	spin_lock_bh(&outbox->lock);
	counters = outbox->counters;
	spin_unlock_bh(&outbox->lock);
	seq_printf(out, "sockets:\t%llu\n", counters.sockets);
	seq_printf(out, "datagrams:\t%llu\n", counters.datagrams);
	seq_printf(out, "sent:\t%llu\n", counters.sent);
	seq_printf(out, "missed:\t%llu\n", counters.missed);
	seq_printf(out, "failed:\t%llu\n", counters.failed);
	seq_printf(out, "declined:\t%llu\n", counters.declined);
	seq_printf(out, "paused:\t%llu\n", counters.paused);
	seq_printf(out, "user_bytes:\t%llu\n", send_user_bytes(outbox->user));
}

static const struct file_operations send_fops = {
	.owner = THIS_MODULE,
	.open = send_open,
	.flush = send_flush,
	.release = send_release,
	.mmap = slots_map,
	.unlocked_ioctl = send_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = send_show_fdinfo,
};

static struct miscdevice send_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ktwheel_send",
	.fops = &send_fops,
};

static int __init send_init(void)
{
	return misc_register(&send_device);
}
module_init(send_init);

static void __exit send_exit(void)
{
	misc_deregister(&send_device);
	send_users_exit();
}
module_exit(send_exit);

MODULE_DESCRIPTION("Sends a process's UDP datagrams on a schedule");
MODULE_LICENSE("GPL");
MODULE_VERSION(KTWHEEL_VERSION);
