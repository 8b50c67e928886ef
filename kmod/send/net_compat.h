/* SPDX-License-Identifier: GPL-2.0-only */
/* Flags of a socket that newer kernels test with a macro, and older ones keep in fields. */
#ifndef _KTWHEEL_SEND_NET_COMPAT_H
#define _KTWHEEL_SEND_NET_COMPAT_H

#include <linux/udp.h>
#include <net/inet_sock.h>
#include <net/ipv6.h>

#ifdef udp_test_bit
#define udp_is_corked(sk) udp_test_bit(CORK, sk)
#else
#define udp_is_corked(sk) READ_ONCE(udp_sk(sk)->corkflag)
#endif

#ifdef inet_test_bit
#define ipv4_wants_errors(sk) inet_test_bit(RECVERR, sk)
#else
#define ipv4_wants_errors(sk) (inet_sk(sk)->recverr)
#endif

#if IS_ENABLED(CONFIG_IPV6)
static inline bool ipv6_wants_errors(const struct sock *sk)
{
#ifdef inet6_test_bit
	return inet6_test_bit(RECVERR6, sk);
#else
	return inet6_sk(sk)->recverr;
#endif
}

/* The kernel does not export its own function for this. */
static inline bool ipv6_labels_flows(const struct sock *sk)
{
#ifdef inet6_test_bit
	if (inet6_test_bit(AUTOFLOWLABEL_SET, sk))
		return inet6_test_bit(AUTOFLOWLABEL, sk);
#else
	if (inet6_sk(sk)->autoflowlabel_set)
		return inet6_sk(sk)->autoflowlabel;
#endif
	return ip6_default_np_autolabel(sock_net(sk));
}
#endif

#endif /* _KTWHEEL_SEND_NET_COMPAT_H */
