/* SPDX-License-Identifier: GPL-2.0-only */
/* What port.c shares with the driver's files. */
#ifndef _KTWHEEL_PORT_H
#define _KTWHEEL_PORT_H

#include <ktwheel/kernel.h>
#include <linux/init.h>

extern struct ktwheel *port_wheel;

/* These call what the driver gives to module_init() and module_exit(). */
int __init port_driver_init(void);
void __exit port_driver_exit(void);

#endif /* _KTWHEEL_PORT_H */
