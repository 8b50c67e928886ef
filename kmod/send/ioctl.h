/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_SEND_IOCTL_H
#define _KTWHEEL_SEND_IOCTL_H

#include <linux/fs.h>

long send_ioctl(struct file *file, unsigned int command, unsigned long arg);

#endif /* _KTWHEEL_SEND_IOCTL_H */
