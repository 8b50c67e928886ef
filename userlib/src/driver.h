/* SPDX-License-Identifier: MIT */
/* The thread of KTW_DRIVER_THREAD. These calls take no lock. */
#ifndef KTW_DRIVER_H
#define KTW_DRIVER_H

#include "wheel.h"

/* Does nothing on a backend that has no use for one. */
int driver_start(struct ktw *wheel);

/* Does nothing if there is none, as in a child of fork(). */
void driver_stop(struct ktw *wheel);

#endif /* KTW_DRIVER_H */
