/* SPDX-License-Identifier: GPL-2.0-only */
/* The parts of packet.h that differ between IPv4 and IPv6, and what those have in common. */
#ifndef _KTWHEEL_SEND_IP_H
#define _KTWHEEL_SEND_IP_H

#include <linux/bpf-cgroup.h>
#include <net/sock.h>

#include "message.h"

/* The address is @named unless sendmsg() would take it from an IPv4 socket's connection. */
int ipv4_build(struct sock *sk, const struct message *message, __be32 address,
	       __be16 port, bool named, struct sk_buff **skb);
int ipv4_transmit(struct sk_buff *skb);

/* This serves every address that an IPv6 socket can send to. */
int ipv6_build(struct sock *sk, const struct message *message,
	       struct sk_buff **skb);
int ipv6_transmit(struct sk_buff *skb);

#ifdef CONFIG_CGROUP_BPF
#define has_cgroup_program(sk, type) \
	(cgroup_bpf_enabled(type) && cgroup_bpf_sock_enabled(sk, type))
#else
#define has_cgroup_program(...) false
#endif

/* Returns the enum ktwheel_send_decline for sending a packet of @size bytes by the route @dst. */
static inline int ip_check_route(const struct dst_entry *dst, unsigned int size)
{
	if (unlikely(dst_xfrm(dst)))
		return KTWHEEL_SEND_ROUTE;
	if (unlikely(size > dst_mtu(dst) || size > READ_ONCE(dst->dev->mtu)))
		return KTWHEEL_SEND_TOO_LARGE;
	return KTWHEEL_SEND_ACCEPTED;
}

/*
 * Returns a packet for @address that belongs to the socket, or an ERR_PTR(). It has the payload, a
 * UDP header without its checksum, and @ip_size bytes for an IP header. On success it has taken
 * over the reference to @dst.
 */
struct sk_buff *ip_begin_packet(struct sock *sk, const struct message *message,
				struct dst_entry *dst, const void *address,
				__be16 source_port, __be16 port,
				unsigned int ip_size);

#endif /* _KTWHEEL_SEND_IP_H */
