/* SPDX-License-Identifier: MIT */
/* The driver thread, which makes the descriptor readable. These calls take no lock. */
#ifndef KTW_DRIVER_H
#define KTW_DRIVER_H

#include "wheel.h"

/* Starts the thread, unless the backend has no use for one on this wheel. */
int driver_start(struct ktw *wheel);

/*
 * Starts it for the first ktw_fd(), if the caller would otherwise be woken behind tasks of
 * lower priority. Without the thread the descriptor still works, so this cannot fail.
 */
void driver_start_if_needed(struct ktw *wheel);

/* Ends the thread and closes its descriptor, if it has been started. A child has no thread. */
void driver_stop(struct ktw *wheel);

/* Whether the caller is a real-time thread on PREEMPT_RT, where softirqs run in threads. */
bool driver_caller_outranks_softirqs(void);

#endif /* KTW_DRIVER_H */
