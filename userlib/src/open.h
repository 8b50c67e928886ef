/* SPDX-License-Identifier: MIT */
/* A wheel's life, and its choice of backend. */
#ifndef KTW_OPEN_H
#define KTW_OPEN_H

#include "wheel.h"

/* Frees a wheel that no thread uses any more. */
void wheel_free(struct ktw *wheel);

#endif /* KTW_OPEN_H */
