/* SPDX-License-Identifier: MIT */
/* The kernel backend's system calls, and its mappings of the module's memory. */
#ifndef KTW_DEVICE_H
#define KTW_DEVICE_H

#include "../wheel.h"
#include "ordering.h"

/**
 * struct device - the memory that is shared with the module
 * @timers: the two words of each timer, by id
 * @queues: the arm queue and the expiry queue
 * @mapped: how many ids @timers has room for, whether or not they are reserved
 *
 * It is the start of the backend's state.
 */
struct device {
	struct ktwheel_shared_timer *timers;
	struct ktwheel_queues *queues;
	uint32_t mapped;
};

static inline struct device *device_of(struct ktw *wheel)
{
	return (struct device *)wheel->state;
}

/* Opens, configures and maps a shared wheel. Returns -EPROTO for an old module. */
int device_open(struct ktw *wheel, const struct ktw_options *options);

/* These are the operations of the same names in struct backend. */
void device_close(struct ktw *wheel);
int device_reserve(struct ktw *wheel, uint32_t end);
int device_trim(struct ktw *wheel, uint32_t end);
int device_set_budget(struct ktw *wheel, unsigned int budget);
int device_stats(struct ktw *wheel, struct ktwheel_stats *stats);
void device_run_driver(struct ktw *wheel);
void device_stop_driver(struct ktw *wheel);

/* Makes an ioctl and counts it. Returns its result or a negative errno. */
int device_call(struct ktw *wheel, unsigned long request, void *arg);

/*
 * Has the kernel add what is due to the expiry queue, and updates wheel_time(). Returns
 * 1 if the queue had no room for all of it, 0 if it had, or a negative errno.
 */
int device_collect(struct ktw *wheel);

/* The same, but waits without the lock for something to be due, up to @until. */
int device_wait_unlocked(struct ktw *wheel, uint64_t until, bool spin);

#endif /* KTW_DEVICE_H */
