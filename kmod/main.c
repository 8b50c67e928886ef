// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "engine/debugfs.h"
#include "device/fops.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int __init ktwheel_init(void)
{
	int err = ktwheel_device_register();

	if (!err)
		ktwheel_debugfs_init();
	return err;
}
module_init(ktwheel_init);

static void __exit ktwheel_exit(void)
{
	ktwheel_debugfs_exit();
	ktwheel_device_unregister();
}
module_exit(ktwheel_exit);

MODULE_DESCRIPTION("Cascading timing wheel for user space and the kernel");
MODULE_LICENSE("GPL");
MODULE_VERSION(KTWHEEL_VERSION);
