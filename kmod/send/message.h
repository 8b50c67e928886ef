/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_SEND_MESSAGE_H
#define _KTWHEEL_SEND_MESSAGE_H

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/ktwheel_send.h>
#include <linux/net.h>
#include <linux/skbuff.h>

/**
 * struct message - the arguments of a sendmsg(); constant once a datagram has them
 * @to: the address
 * @to_size: its size, or 0 if the message is for the socket's peer
 * @size: the number of bytes
 * @bytes: the payload
 */
struct message {
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} to;
	u16 to_size;
	u16 size;
	u8 bytes[];
};

static_assert(sizeof_field(struct message, to) == KTWHEEL_SEND_ADDRESS_BYTES);

/* Copies an address into a zeroed message. Returns 0, or the error that sendmsg() would give. */
static inline int message_set_address(struct message *message, const u8 *to,
				      u32 size)
{
	size_t least;

	if (!size)
		return 0;
	if (size < sizeof(sa_family_t) || size > sizeof(message->to))
		return -EINVAL;
	memcpy(&message->to, to, size);
	message->to_size = size;
	if (message->to.v4.sin_family == AF_INET)
		least = sizeof(message->to.v4);
	else if (message->to.v4.sin_family == AF_INET6)
		least = offsetof(struct sockaddr_in6, sin6_scope_id);
	else
		return -EAFNOSUPPORT;
	/* Both families have the port in the same place. */
	if (size < least || !message->to.v4.sin_port)
		return -EINVAL;
	if (size < sizeof(message->to.v6) && least > sizeof(message->to.v4))
		message->to.v6.sin6_scope_id = 0;
	return 0;
}

#endif /* _KTWHEEL_SEND_MESSAGE_H */
