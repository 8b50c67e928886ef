/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sending from a user's UDP socket without sleeping, which sendmsg() cannot do.
 *
 * A packet is what sendmsg() would make with the socket as it is at that moment. Nothing is cached,
 * not even the route. Whatever would need more than plain headers is declined.
 */
#ifndef _KTWHEEL_SEND_PACKET_H
#define _KTWHEEL_SEND_PACKET_H

#include "message.h"

/*
 * Makes the packet for @message, and stores it in @skb if it returns 0. Otherwise it returns a
 * negative errno, or an enum ktwheel_send_decline. If @skb is NULL it only checks. It needs RCU,
 * with softirqs off.
 */
int packet_build(struct sock *sk, const struct message *message,
		 struct sk_buff **skb);

/* Sends that packet, in the same context. Returns 0 or a negative errno. */
int packet_transmit(struct sk_buff *skb);

/*
 * These two run sendmsg() for the calling process up to the point at which it would make the packet.
 * That asks the security modules, and binds a socket that has no port. The first returns the enum
 * ktwheel_send_decline for sending @message now. The second returns whether sendmsg() refuses for a
 * reason that packet_build() would not find.
 */
int packet_check(struct socket *sock, const struct message *message);
bool packet_is_forbidden(struct socket *sock, const struct message *message);

#endif /* _KTWHEEL_SEND_PACKET_H */
