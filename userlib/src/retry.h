/* SPDX-License-Identifier: MIT */
/* Retransmission timers: exponential back-off with jitter and a limit. */
#ifndef KTW_RETRY_H
#define KTW_RETRY_H

#include "timer.h"

/* To be called with the lock, for any timer that ktw_clear() cancels. */
void retry_cleared(struct timer *timer);

#endif /* KTW_RETRY_H */
