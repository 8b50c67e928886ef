/* SPDX-License-Identifier: GPL-2.0-only */
/* Arms and cancels by ioctl: one, a batch, or all. Call without the lock. */
#ifndef _KTWHEEL_OPS_H
#define _KTWHEEL_OPS_H

#include "device.h"

long ktwheel_op_arm(struct ktwheel_device *dev,
		    const struct ktwheel_op __user *from);
long ktwheel_op_cancel(struct ktwheel_device *dev, const u32 __user *id);
int ktwheel_op_submit_batch(struct ktwheel_device *dev,
			    const struct ktwheel_batch *batch,
			    u32 __user *done);

/* Returns how many timers were pending. */
int ktwheel_op_cancel_all(struct ktwheel_device *dev);

#endif /* _KTWHEEL_OPS_H */
