/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_READ_H
#define _KTWHEEL_READ_H

#include <linux/uio.h>

#include "wait.h"

ssize_t ktwheel_read_records(struct ktwheel_device *dev, struct iov_iter *to,
			     struct ktwheel_timeout timeout, u64 *due_by);

#endif /* _KTWHEEL_READ_H */
