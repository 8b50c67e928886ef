// SPDX-License-Identifier: GPL-2.0-only
/* The wheel of a driver that is built with timer_list.h. This file is built without that. */
#include <linux/err.h>
#include <linux/module.h>

#include "port.h"

struct ktwheel *port_wheel;

static int __init port_init(void)
{
	int err;

	port_wheel = ktwheel_create(NULL);
	err = PTR_ERR_OR_ZERO(port_wheel) ?: port_driver_init();
	if (err)
		ktwheel_destroy(port_wheel);
	return err;
}
module_init(port_init);

static void __exit port_exit(void)
{
	port_driver_exit();
	ktwheel_destroy(port_wheel);
}
module_exit(port_exit);
