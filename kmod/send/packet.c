// SPDX-License-Identifier: GPL-2.0-only
#include <linux/net_tstamp.h>
#include <net/ipv6.h>
#include <net/udp.h>

#include "ip.h"
#include "net_compat.h"
#include "packet.h"

/* Whether sendmsg() would do more with a datagram than send it whole. */
static bool has_rare_option(const struct sock *sk)
{
	const struct udp_sock *up = udp_sk(sk);

	return udp_is_corked(sk) || READ_ONCE(up->pending) ||
	       READ_ONCE(up->gso_size) || sock_flag(sk, SOCK_WIFI_STATUS) ||
	       READ_ONCE(sk->sk_tsflags) & SOF_TIMESTAMPING_TX_RECORD_MASK;
}

int packet_build(struct sock *sk, const struct message *message,
		 struct sk_buff **skb)
{
	const struct inet_sock *inet = inet_sk(sk);
	const struct sockaddr_in *to = &message->to.v4;
	bool ipv6 = IS_ENABLED(CONFIG_IPV6) &&
		    READ_ONCE(sk->sk_family) == AF_INET6;

	/* Disconnecting takes away a port that was never asked for. */
	if (unlikely(has_rare_option(sk) || !READ_ONCE(inet->inet_sport)))
		return KTWHEEL_SEND_SOCKET_OPTION;
	if (unlikely(READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN))
		return -EPIPE;
	if (!message->to_size && READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
		return -EDESTADDRREQ;
	if (ipv6)
		return ipv6_build(sk, message, skb);
	if (!message->to_size)
		return ipv4_build(sk, message, READ_ONCE(inet->inet_daddr),
				  READ_ONCE(inet->inet_dport), false, skb);
	if (to->sin_family != AF_INET)
		return KTWHEEL_SEND_ROUTE;
	return ipv4_build(sk, message, to->sin_addr.s_addr, to->sin_port, true,
			  skb);
}

int packet_transmit(struct sk_buff *skb)
{
	if (IS_ENABLED(CONFIG_IPV6) && skb->protocol == htons(ETH_P_IPV6))
		return ipv6_transmit(skb);
	return ipv4_transmit(skb);
}

static int try_sendmsg(struct socket *sock, const struct message *message)
{
	struct kvec bytes = { (void *)message->bytes, message->size };
	/* The call may write to the address. */
	struct sockaddr_storage to = {};
	struct msghdr header = {
		.msg_name = message->to_size ? &to : NULL,
		.msg_namelen = message->to_size,
		.msg_flags = MSG_PROBE | MSG_DONTWAIT | MSG_NOSIGNAL,
	};

	/* On a corked socket, even this flag would disturb what the process is putting together. */
	if (has_rare_option(sock->sk))
		return -EOPNOTSUPP;
	memcpy(&to, &message->to, message->to_size);
	return min(kernel_sendmsg(sock, &header, &bytes, 1, bytes.iov_len), 0);
}

static int try_build(struct socket *sock, const struct message *message)
{
	int result;

	rcu_read_lock();
	local_bh_disable();
	result = packet_build(sock->sk, message, NULL);
	local_bh_enable();
	rcu_read_unlock();
	return result;
}

int packet_check(struct socket *sock, const struct message *message)
{
	int err = try_sendmsg(sock, message);
	int result = try_build(sock, message);

	if (result > 0)
		return result;
	return err ? KTWHEEL_SEND_REFUSED : KTWHEEL_SEND_ACCEPTED;
}

bool packet_is_forbidden(struct socket *sock, const struct message *message)
{
	return try_sendmsg(sock, message) && !try_build(sock, message);
}
