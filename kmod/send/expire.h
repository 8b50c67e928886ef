/* SPDX-License-Identifier: GPL-2.0-only */
/* A datagram's timer, and what happens when it expires. */
#ifndef _KTWHEEL_SEND_EXPIRE_H
#define _KTWHEEL_SEND_EXPIRE_H

#include "state.h"

ktwheel_callback expire_callback;

/* These make a datagram armed for @deadline, and idle. They need the outbox's lock. */
void expire_begin(struct datagram *datagram, u64 deadline);
void expire_end(struct datagram *datagram);

#endif /* _KTWHEEL_SEND_EXPIRE_H */
