/* SPDX-License-Identifier: MIT */
/* What the rest of the library does to datagrams. */
#ifndef KTW_DATAGRAM_H
#define KTW_DATAGRAM_H

#include "send.h"

/* ktw_clear() calls this for each timer. If the timer is a datagram's, that stops. */
void datagram_cleared(struct timer *timer);

/* Destroys the datagram that has this timer, as ktw_timer_destroy() would. It needs the lock. */
void datagram_destroy_may_unlock(struct timer *timer);

/* Frees the library's memory for a datagram, and touches nothing else. */
void datagram_free(struct datagram *datagram);

#endif /* KTW_DATAGRAM_H */
