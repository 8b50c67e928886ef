// SPDX-License-Identifier: GPL-2.0-only
#include <linux/security.h>
#include <net/ip.h>
#include <net/route.h>
#include <net/udp.h>

#include "ip.h"
#include "net_compat.h"

/* Chooses the device and the source address, as the socket's options ask. */
static int describe_flow(struct flowi4 *flow, struct sock *sk, __be32 address,
			 __be16 port)
{
	const struct inet_sock *inet = inet_sk(sk);
	int device = READ_ONCE(sk->sk_bound_dev_if);
	int unicast_device = READ_ONCE(inet->uc_index);
	__be32 source = READ_ONCE(inet->inet_saddr);
	struct net *net = sock_net(sk);

	if (ipv4_is_multicast(address)) {
		if (!device || netif_index_is_l3_master(net, device))
			device = READ_ONCE(inet->mc_index);
		source = source ?: READ_ONCE(inet->mc_addr);
	} else if (!device) {
		device = unicast_device;
	} else if (unicast_device && ipv4_is_lbcast(address)) {
		/* Which of the two devices is used depends on how they are related. */
		return KTWHEEL_SEND_SOCKET_OPTION;
	}
	flowi4_init_output(flow, device, READ_ONCE(sk->sk_mark),
			   ip_sock_rt_tos(sk), ip_sock_rt_scope(sk),
			   IPPROTO_UDP, inet_sk_flowi_flags(sk), address,
			   source, port, READ_ONCE(inet->inet_sport),
			   sock_net_uid(net, sk));
	security_sk_classify_flow(sk, flowi4_to_flowi_common(flow));
	return 0;
}

static u8 time_to_live(const struct sock *sk, const struct rtable *route)
{
	int ttl = READ_ONCE(inet_sk(sk)->uc_ttl);

	if (route->rt_type == RTN_MULTICAST)
		return READ_ONCE(inet_sk(sk)->mc_ttl);
	return ttl < 0 ? ip4_dst_hoplimit(&route->dst) : ttl;
}

/* ip_local_out() adds the length and the checksum. */
static void fill_headers(struct sk_buff *skb, struct sock *sk,
			 const struct flowi4 *flow)
{
	const struct rtable *route = skb_rtable(skb);
	bool whole = READ_ONCE(inet_sk(sk)->pmtudisc) == IP_PMTUDISC_PROBE ||
		     ip_dont_fragment(sk, &route->dst);
	struct iphdr *header = ip_hdr(skb);

	skb->protocol = htons(ETH_P_IP);
	skb->mark = flow->flowi4_mark;
	skb->ignore_df = ip_sk_ignore_df(sk);
	header->version = 4;
	header->ihl = sizeof(*header) / 4;
	header->tos = READ_ONCE(inet_sk(sk)->tos);
	header->frag_off = whole ? htons(IP_DF) : 0;
	header->ttl = time_to_live(sk, route);
	header->protocol = IPPROTO_UDP;
	header->saddr = flow->saddr;
	header->daddr = flow->daddr;
	ip_select_ident(sock_net(sk), skb, sk);
	udp_set_csum(sk->sk_no_check_tx, skb, flow->saddr, flow->daddr,
		     skb->len - sizeof(*header));
}

int ipv4_build(struct sock *sk, const struct message *message, __be32 address,
	       __be16 port, bool named, struct sk_buff **skb)
{
	const struct ip_options_rcu *options =
		rcu_dereference(inet_sk(sk)->inet_opt);
	struct sk_buff *packet;
	struct rtable *route;
	struct flowi4 flow;
	int result;

	if (unlikely(options) && options->opt.optlen)
		return KTWHEEL_SEND_SOCKET_OPTION;
	if (named && has_cgroup_program(sk, CGROUP_UDP4_SENDMSG))
		return KTWHEEL_SEND_CGROUP;
	result = describe_flow(&flow, sk, address, port);
	if (result)
		return result;
	route = ip_route_output_flow(sock_net(sk), &flow, sk);
	if (IS_ERR(route)) {
		if (skb && route == ERR_PTR(-ENETUNREACH))
			IP_INC_STATS(sock_net(sk), IPSTATS_MIB_OUTNOROUTES);
		return PTR_ERR(route);
	}
	if (route->rt_flags & RTCF_BROADCAST && !sock_flag(sk, SOCK_BROADCAST))
		result = -EACCES;
	else
		result = ip_check_route(&route->dst,
					sizeof(struct iphdr) +
						sizeof(struct udphdr) +
						message->size);
	if (result || !skb)
		goto put;
	packet = ip_begin_packet(sk, message, &route->dst, &flow.daddr,
				 flow.fl4_sport, port, sizeof(struct iphdr));
	result = PTR_ERR_OR_ZERO(packet);
	if (result)
		goto put;
	fill_headers(packet, sk, &flow);
	*skb = packet;
	return 0;

put:
	ip_rt_put(route);
	return result;
}

int ipv4_transmit(struct sk_buff *skb)
{
	struct sock *sk = skb->sk;
	struct net *net = sock_net(sk);
	int err = ip_local_out(net, sk, skb);

	if (err > 0)
		err = net_xmit_errno(err);
	if (likely(!err)) {
		SNMP_INC_STATS(net->mib.udp_statistics, UDP_MIB_OUTDATAGRAMS);
		return 0;
	}
	IP_INC_STATS(net, IPSTATS_MIB_OUTDISCARDS);
	if (err != -ENOBUFS)
		return err;
	/* A socket hears of a full queue only if it has asked for errors. */
	SNMP_INC_STATS(net->mib.udp_statistics, UDP_MIB_SNDBUFERRORS);
	return ipv4_wants_errors(sk) ? err : 0;
}
