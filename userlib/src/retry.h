/* SPDX-License-Identifier: MIT */
/* Retransmission timers: exponential back-off with jitter and a limit. */
#ifndef KTW_RETRY_H
#define KTW_RETRY_H

#include "timer.h"

/* Stops the retry that @timer is part of, if there is one. Needs the lock. */
void retry_cleared(struct timer *timer);

#endif /* KTW_RETRY_H */
