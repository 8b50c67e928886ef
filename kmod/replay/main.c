// SPDX-License-Identifier: GPL-2.0-only
/* The module ktwheel_replay and its device. It uses no debugfs, which lockdown closes. */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "play.h"
#include "systems.h"

/* The events can be more than the 2 GiB that one copy allows. */
static int copy_events(const struct ktwheel_replay_request *request,
		       struct ktwheel_replay_event *own, bool to_user)
{
	struct ktwheel_replay_event __user *user =
		u64_to_user_ptr(request->events);
	u32 i;

	for (i = 0; i < request->event_count; i++) {
		if (to_user ?
			    put_user(own[i].lateness_ns, &user[i].lateness_ns) :
			    copy_from_user(&own[i], &user[i], sizeof(*own)))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

static int copy_and_play(struct ktwheel_replay_request *request,
			 const struct replay_system *system)
{
	struct ktwheel_replay_event *events =
		replay_alloc_array(request->event_count, sizeof(*events));
	int err;

	if (!events)
		return -ENOMEM;
	err = copy_events(request, events, false);
	if (!err)
		err = replay_play(request, events, system);
	if (!err)
		err = copy_events(request, events, true);
	vfree(events);
	return err;
}

static int run(struct ktwheel_replay_request __user *user)
{
	struct ktwheel_replay_request request;
	struct replay_system *system = NULL;
	int err;

	if (copy_from_user(&request, user, sizeof(request)))
		return -EFAULT;
	if (request.event_count > KTWHEEL_REPLAY_MAX_EVENTS ||
	    request.timer_count > KTWHEEL_REPLAY_MAX_EVENTS ||
	    request.tick_ns > KTWHEEL_REPLAY_MAX_TICK_NS ||
	    request.system[KTWHEEL_REPLAY_NAME_SIZE - 1] ||
	    current->nr_cpus_allowed != 1)
		return -EINVAL;
	if (request.system[0]) {
		system = replay_system_get(request.system);
		if (!system)
			return -ENODEV;
	}
	err = copy_and_play(&request, system);
	if (system)
		replay_system_put(system);
	if (!err && copy_to_user(user, &request, sizeof(request)))
		err = -EFAULT;
	return err;
}

static noinline_for_stack int list(struct ktwheel_replay_list __user *user)
{
	struct ktwheel_replay_list systems = {};

	replay_list_systems(&systems);
	return copy_to_user(user, &systems, sizeof(systems)) ? -EFAULT : 0;
}

static long replay_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	switch (cmd) {
	case KTWHEEL_REPLAY_RUN:
		return run((void __user *)arg);
	case KTWHEEL_REPLAY_LIST:
		return list((void __user *)arg);
	default:
		return -ENOTTY;
	}
}

/* A trace can keep a CPU in interrupts for as long as it likes. */
static int replay_open(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? 0 : -EPERM;
}

static const struct file_operations replay_fops = {
	.owner = THIS_MODULE,
	.open = replay_open,
	.unlocked_ioctl = replay_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice replay_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &replay_fops,
	.mode = 0600,
};

static int __init replay_init(void)
{
	return replay_register_systems() ?: misc_register(&replay_device);
}
module_init(replay_init);

static void __exit replay_exit(void)
{
	misc_deregister(&replay_device);
}
module_exit(replay_exit);

MODULE_DESCRIPTION(
	"Replays timer traces on ktwheel, hrtimer, timer_list and other systems");
MODULE_LICENSE("GPL");
MODULE_VERSION(KTWHEEL_VERSION);
