/* SPDX-License-Identifier: GPL-2.0-only */
/* The sockets of an outbox. These calls need its mutex. */
#ifndef _KTWHEEL_SEND_SOCKET_H
#define _KTWHEEL_SEND_SOCKET_H

#include "state.h"

/* Returns the id, or a negative errno. */
int socket_add(struct outbox *outbox,
	       const struct ktwheel_send_socket *request);

/* Fails with -EBUSY while the socket has a datagram. */
int socket_remove(struct outbox *outbox, u32 id);

#endif /* _KTWHEEL_SEND_SOCKET_H */
