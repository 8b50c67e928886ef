/* SPDX-License-Identifier: MIT */
/* Checking and copying what a datagram is to send. */
#ifndef KTW_CONTENT_H
#define KTW_CONTENT_H

#include "send.h"

/*
 * Replaces a datagram's content, with the arguments and errors of ktw_datagram_set(). It needs the
 * lock.
 */
int content_set(struct datagram *datagram, const void *bytes, size_t size,
		const struct sockaddr *to, socklen_t to_size);

#endif /* KTW_CONTENT_H */
