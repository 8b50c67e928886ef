/* SPDX-License-Identifier: GPL-2.0-only */
/* A device's settings and counters. Call without the lock. */
#ifndef _KTWHEEL_DESCRIBE_H
#define _KTWHEEL_DESCRIBE_H

#include <linux/seq_file.h>

#include "device.h"

void ktwheel_describe_settings(struct ktwheel_device *dev,
			       struct ktwheel_info *info);
void ktwheel_describe_stats(struct ktwheel_device *dev,
			    struct ktwheel_stats *stats);
void ktwheel_describe_fdinfo(struct seq_file *seq, struct file *file);

#endif /* _KTWHEEL_DESCRIBE_H */
