/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A program that has hung must not seem alive for ever, so datagrams are sent only for a time after
 * the process has last shown that it runs. These calls need the outbox's mutex.
 */
#ifndef _KTWHEEL_SEND_LEASE_H
#define _KTWHEEL_SEND_LEASE_H

#include "state.h"

/* Checks some permissions again, renews the lease, and lets the paused datagrams go on. */
void lease_extend(struct outbox *outbox);

/* The same, but it also hands over reports. Returns how many. */
int lease_renew(struct outbox *outbox,
		struct ktwheel_send_renew __user *argument);

#endif /* _KTWHEEL_SEND_LEASE_H */
