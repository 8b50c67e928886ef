/* SPDX-License-Identifier: MIT */
/* The system calls of the kernel backend. */
#ifndef KTW_DEVICE_H
#define KTW_DEVICE_H

#include "kernel.h"

/* Opens, configures and maps a shared wheel. Returns -EPROTO for an old module. */
int device_open(struct ktw *wheel, const struct ktw_options *options);
void device_close(struct ktw *wheel);
int device_reserve(struct ktw *wheel, uint32_t end);
int device_trim(struct ktw *wheel, uint32_t end);
int device_set_budget(struct ktw *wheel, unsigned int budget);

void device_drive(struct ktw *wheel);
void device_dismiss(struct ktw *wheel);

/* An ioctl that is counted. Returns its result or a negative errno. */
int device_call(struct ktw *wheel, unsigned long request, void *arg);

/* KTWHEEL_IOC_COLLECT, which drops the lock if it may wait and sets the time. */
int device_collect(struct ktw *wheel, uint64_t until, bool spin);

/* This is not counted, so that two readings can be compared. */
int device_stats(struct ktw *wheel, struct ktwheel_stats *stats);

#endif /* KTW_DEVICE_H */
