/* SPDX-License-Identifier: MIT */
/* The thread of KTW_DRIVER_THREAD. These calls take no lock. */
#ifndef KTW_DRIVER_H
#define KTW_DRIVER_H

#include "wheel.h"

/* Starts the thread, unless the backend has no use for one on this wheel. */
int driver_start(struct ktw *wheel);

/* Ends the thread and waits for it, if there is one. A child of fork() has none. */
void driver_stop(struct ktw *wheel);

#endif /* KTW_DRIVER_H */
