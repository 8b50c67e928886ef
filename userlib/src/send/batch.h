/* SPDX-License-Identifier: MIT */
/* The library's own sending. */
#ifndef KTW_BATCH_H
#define KTW_BATCH_H

#include "send.h"

/* The callback of every datagram's timer. */
ktw_callback batch_expired;

/* Makes the first attempt of a datagram that is sent until acknowledged. It needs the lock. */
void batch_send_one(struct datagram *datagram, uint64_t now);

#endif /* KTW_BATCH_H */
