// SPDX-License-Identifier: GPL-2.0-only
#include <linux/security.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/ipv6.h>
#include <net/udp.h>

#include "ip.h"
#include "net_compat.h"

/* Sets the destination of a zeroed flow, and the label and device that come with it. */
static void set_destination(struct flowi6 *flow, const struct sock *sk,
			    const struct message *message)
{
	const struct sockaddr_in6 *to = &message->to.v6;

	if (!message->to_size) {
		flow->daddr = sk->sk_v6_daddr;
		flow->fl6_dport = READ_ONCE(inet_sk(sk)->inet_dport);
		flow->flowlabel = READ_ONCE(inet6_sk(sk)->flow_label);
		return;
	}
	flow->fl6_dport = to->sin6_port;
	if (to->sin6_family == AF_INET) {
		ipv6_addr_set_v4mapped(message->to.v4.sin_addr.s_addr,
				       &flow->daddr);
		return;
	}
	flow->daddr = to->sin6_addr;
	if (to->sin6_scope_id &&
	    __ipv6_addr_needs_scope_id(__ipv6_addr_type(&flow->daddr)))
		flow->flowi6_oif = to->sin6_scope_id;
}

/* Adds what the socket's options ask for. */
static void describe_flow(struct flowi6 *flow, struct sock *sk)
{
	const struct ipv6_pinfo *np = inet6_sk(sk);

	if (!flow->flowi6_oif)
		flow->flowi6_oif = READ_ONCE(sk->sk_bound_dev_if);
	if (!flow->flowi6_oif)
		flow->flowi6_oif = READ_ONCE(np->sticky_pktinfo.ipi6_ifindex);
	if (!flow->flowi6_oif)
		flow->flowi6_oif = ipv6_addr_is_multicast(&flow->daddr) ?
					   READ_ONCE(np->mcast_oif) :
					   READ_ONCE(np->ucast_oif);
	flow->flowi6_uid = sock_net_uid(sock_net(sk), sk);
	flow->flowi6_proto = IPPROTO_UDP;
	flow->flowi6_mark = READ_ONCE(sk->sk_mark);
	flow->saddr = np->saddr;
	flow->fl6_sport = READ_ONCE(inet_sk(sk)->inet_sport);
	security_sk_classify_flow(sk, flowi6_to_flowi_common(flow));
	flow->flowlabel =
		ip6_make_flowinfo(READ_ONCE(np->tclass), flow->flowlabel);
}

/* ip6_local_out() adds the length. */
static void fill_headers(struct sk_buff *skb, struct sock *sk,
			 struct flowi6 *flow)
{
	struct ipv6hdr *header = ipv6_hdr(skb);
	struct ipv6_pinfo *np = inet6_sk(sk);

	skb->protocol = htons(ETH_P_IPV6);
	skb->mark = flow->flowi6_mark;
	skb->ignore_df = ip6_sk_ignore_df(sk);
	ip6_flow_hdr(header, READ_ONCE(np->tclass),
		     ip6_make_flowlabel(sock_net(sk), skb, flow->flowlabel,
					ipv6_labels_flows(sk), flow));
	header->nexthdr = IPPROTO_UDP;
	header->hop_limit = ip6_sk_dst_hoplimit(np, flow, skb_dst(skb));
	header->saddr = flow->saddr;
	header->daddr = flow->daddr;
	udp6_set_csum(udp_get_no_check6_tx(sk), skb, &flow->saddr, &flow->daddr,
		      skb->len - sizeof(*header));
}

static int check_options(struct sock *sk, const struct message *message,
			 const struct flowi6 *flow, unsigned int size)
{
	const struct ipv6_pinfo *np = inet6_sk(sk);
	unsigned int most = READ_ONCE(np->frag_size);

	if (unlikely(rcu_access_pointer(np->opt)))
		return KTWHEEL_SEND_SOCKET_OPTION;
	if (unlikely(ipv6_addr_any(&flow->daddr) ||
		     message->to.v6.sin6_flowinfo))
		return KTWHEEL_SEND_ROUTE;
	if (message->to_size && has_cgroup_program(sk, CGROUP_UDP6_SENDMSG))
		return KTWHEEL_SEND_CGROUP;
	return most && size > most ? KTWHEEL_SEND_TOO_LARGE : 0;
}

int ipv6_build(struct sock *sk, const struct message *message,
	       struct sk_buff **skb)
{
	unsigned int size =
		sizeof(struct ipv6hdr) + sizeof(struct udphdr) + message->size;
	struct flowi6 flow = {};
	struct sk_buff *packet;
	struct dst_entry *dst;
	int result;

	set_destination(&flow, sk, message);
	if (ipv6_addr_v4mapped(&flow.daddr))
		return ipv6_only_sock(sk) ?
			       -ENETUNREACH :
			       ipv4_build(sk, message, flow.daddr.s6_addr32[3],
					  flow.fl6_dport, true, skb);
	result = check_options(sk, message, &flow, size);
	if (result)
		return result;
	describe_flow(&flow, sk);
	dst = ip6_dst_lookup_flow(sock_net(sk), sk, &flow, NULL);
	if (IS_ERR(dst))
		return PTR_ERR(dst);
	result = ip_check_route(dst, size);
	if (result || !skb)
		goto put;
	packet = ip_begin_packet(sk, message, dst, &flow.daddr, flow.fl6_sport,
				 flow.fl6_dport, sizeof(struct ipv6hdr));
	result = PTR_ERR_OR_ZERO(packet);
	if (result)
		goto put;
	fill_headers(packet, sk, &flow);
	*skb = packet;
	return 0;

put:
	dst_release(dst);
	return result;
}

int ipv6_transmit(struct sk_buff *skb)
{
	struct sock *sk = skb->sk;
	struct net *net = sock_net(sk);
	int err = ip6_local_out(net, sk, skb);

	if (err > 0)
		err = net_xmit_errno(err);
	if (likely(!err))
		SNMP_INC_STATS(net->mib.udp_stats_in6, UDP_MIB_OUTDATAGRAMS);
	if (err != -ENOBUFS)
		return err;
	/* A socket hears of a full queue only if it has asked for errors. */
	SNMP_INC_STATS(net->mib.udp_stats_in6, UDP_MIB_SNDBUFERRORS);
	return ipv6_wants_errors(sk) ? err : 0;
}
