// SPDX-License-Identifier: GPL-2.0-only
#include <linux/udp.h>
#include <net/neighbour.h>

#include "ip.h"

/*
 * A packet that waits for its neighbour to answer stays charged to the socket, for seconds if that
 * is dead. So such packets get only half of the buffer, and the rest is kept for the live peers.
 */
static bool would_crowd_out_others(const struct sock *sk, struct dst_entry *dst,
				   const void *address)
{
	struct neighbour *neighbour;
	bool waits;

	if (likely(sk_wmem_alloc_get(sk) < READ_ONCE(sk->sk_sndbuf) / 2) ||
	    dst->dev->flags & (IFF_NOARP | IFF_LOOPBACK))
		return false;
	neighbour = dst_neigh_lookup(dst, address);
	if (!neighbour)
		return false;
	/* This also asks for the neighbour, if nothing has yet. */
	waits = neigh_event_send(neighbour, NULL);
	neigh_release(neighbour);
	return waits;
}

struct sk_buff *ip_begin_packet(struct sock *sk, const struct message *message,
				struct dst_entry *dst, const void *address,
				__be16 source_port, __be16 port,
				unsigned int ip_size)
{
	unsigned int udp_size = sizeof(struct udphdr) + message->size;
	unsigned int headroom = LL_RESERVED_SPACE(dst->dev) + ip_size;
	struct sk_buff *skb;

	if (would_crowd_out_others(sk, dst, address))
		return ERR_PTR(-EHOSTUNREACH);
	skb = sock_wmalloc(sk, headroom + udp_size + dst->dev->needed_tailroom,
			   false, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return ERR_PTR(-EAGAIN);
	skb_reserve(skb, headroom);
	skb_reset_transport_header(skb);
	*(struct udphdr *)__skb_put(skb, sizeof(struct udphdr)) =
		(struct udphdr){ source_port, port, htons(udp_size) };
	__skb_put_data(skb, message->bytes, message->size);
	__skb_push(skb, ip_size);
	skb_reset_network_header(skb);
	skb->priority = READ_ONCE(sk->sk_priority);
	skb_dst_set(skb, dst);
	return skb;
}
