/* SPDX-License-Identifier: MIT */
/* Opening and closing a wheel, and choosing its backend. */
#ifndef KTW_OPEN_H
#define KTW_OPEN_H

#include "wheel.h"

/* Frees a wheel that no thread uses any more. */
void wheel_free(struct ktw *wheel);

#endif /* KTW_OPEN_H */
