/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_IOCTL_H
#define _KTWHEEL_IOCTL_H

#include <linux/fs.h>

long ktwheel_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* _KTWHEEL_IOCTL_H */
