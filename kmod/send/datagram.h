/* SPDX-License-Identifier: GPL-2.0-only */
/* What a process can do to a datagram. These calls need the outbox's mutex. */
#ifndef _KTWHEEL_SEND_DATAGRAM_H
#define _KTWHEEL_SEND_DATAGRAM_H

#include "state.h"

/* Returns the id, or a negative errno. */
int datagram_add(struct outbox *outbox,
		 const struct ktwheel_send_datagram *request);

/*
 * These two return an enum ktwheel_send_decline. If that is not 0, the datagram has stopped.
 * After a negative errno it is as it was.
 */
int datagram_set(struct datagram *datagram,
		 const struct ktwheel_send_content *content);
int datagram_arm(struct datagram *datagram, const struct ktwheel_send_arm *arm);

/* On return nothing more is sent, and nothing is reported. */
void datagram_stop(struct datagram *datagram);

void datagram_remove(struct datagram *datagram);

/* Removes a datagram whose timer can no longer run. */
void datagram_free(struct datagram *datagram);

#endif /* _KTWHEEL_SEND_DATAGRAM_H */
