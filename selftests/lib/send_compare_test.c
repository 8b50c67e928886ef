// SPDX-License-Identifier: GPL-2.0-only
/* Groups: network */
/*
 * The module against sendmsg(), packet by packet, on random sockets. Some options are set only
 * after the module has accepted the datagram, while a short lease keeps that paused.
 */
#include <netinet/udp.h>

#include "network.h"

#define ROUNDS 40
#define SOCKETS 16
#define STALL (50 * MS)

/* The kernel's numbers, which the C library lacks. */
#define FLOWINFO_SEND 33
#define AUTOFLOWLABEL 70

static uint64_t seed = 25;

#define PICK(...)                                                  \
	({                                                         \
		const long long choices[] = { __VA_ARGS__ };       \
		choices[random_below(&seed, ARRAY_SIZE(choices))]; \
	})

static struct trial {
	int fd, family;
	union address to;
	bool connected;
	unsigned char bytes[1500];
	size_t size;
	struct ktw_sender *sender;
	struct beat beat;
	struct packet packet;
} trials[SOCKETS];

static void set_socket_option(int fd, int device)
{
	static const int names[] = { SO_BROADCAST, SO_DONTROUTE, SO_NO_CHECK };
	int which = random_below(&seed, 8);

	if (which < ARRAY_SIZE(names))
		set_option(fd, SOL_SOCKET, names[which], PICK(0, 1, 1));
	else if (which == 3)
		set_option(fd, SOL_SOCKET, SO_MARK, PICK(0, 7, 9));
	else if (which == 4)
		set_option(fd, SOL_SOCKET, SO_PRIORITY, PICK(0, 5));
	else if (which == 5)
		set_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX, device);
	else if (which == 6 && fchown(fd, PICK(0, NOBODY), -1))
		abort();
	else if (which == 7)
		set_option(fd, IPPROTO_UDP, UDP_NO_CHECK6_TX, PICK(0, 1));
}

static void set_ipv4_option(int fd, int device)
{
	struct ip_mreqn multicast = { .imr_ifindex = device };
	int which = random_below(&seed, 6);

	if (which == 0)
		set_option(fd, IPPROTO_IP, IP_TOS, PICK(0, 0x10, 0xb8, 0xc1));
	else if (which == 1)
		set_option(fd, IPPROTO_IP, IP_TTL, PICK(-1, 1, 255));
	else if (which == 2)
		set_option(fd, IPPROTO_IP, IP_MULTICAST_TTL, PICK(1, 9));
	else if (which == 3)
		set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER,
			   random_below(&seed, 6));
	else if (which == 4)
		set_option(fd, IPPROTO_IP, IP_UNICAST_IF, htonl(device));
	else
		setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &multicast,
			   sizeof(multicast));
}

static void set_ipv6_option(int fd, int device)
{
	struct in6_pktinfo sticky = { .ipi6_ifindex = device };
	int which = random_below(&seed, 10);

	if (which == 0)
		set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, PICK(0, 0x10, 0xc1));
	else if (which == 1)
		set_option(fd, IPPROTO_IPV6, IPV6_UNICAST_HOPS, PICK(-1, 255));
	else if (which == 2)
		set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, PICK(1, 9));
	else if (which == 3)
		set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER,
			   random_below(&seed, 6));
	else if (which == 4)
		set_option(fd, IPPROTO_IPV6, IPV6_UNICAST_IF, htonl(device));
	else if (which == 5)
		set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, device);
	else if (which == 6)
		set_option(fd, IPPROTO_IPV6, AUTOFLOWLABEL, PICK(0, 1));
	else if (which == 7)
		set_option(fd, IPPROTO_IPV6, IPV6_MTU, PICK(0, 1280));
	else if (which == 8)
		set_option(fd, IPPROTO_IPV6, FLOWINFO_SEND, 1);
	else
		setsockopt(fd, IPPROTO_IPV6, IPV6_PKTINFO, &sticky,
			   sizeof(sticky));
}

/* An option that the socket refuses leaves it as it was, which is a case like any other. */
static void set_options(const struct trial *trial)
{
	int count = random_below(&seed, 5);

	while (count--) {
		int device = if_nametoindex(PICK(0, 0, 1) ? "d1" : "d0");
		int kind =
			random_below(&seed, trial->family == AF_INET ? 2 : 4);

		if (kind == 0)
			set_socket_option(trial->fd, device);
		else if (kind == 1)
			set_ipv4_option(trial->fd, device);
		else
			set_ipv6_option(trial->fd, device);
	}
}

static void choose_socket(struct trial *trial)
{
	static const char *const hosts[] = {
		"10.1.0.2", "10.2.0.2", "10.3.0.2", "10.1.0.255", "239.1.2.3",
		"255.255.255.255", "10.9.0.2",
		/* Only an IPv6 socket can send to the rest. */
		"::ffff:10.1.0.2", "::ffff:239.1.2.3", "fd01::2", "fd01::3",
		"fd02::2", "fd03::2", "ff05::2", "fe80::2", "fd09::2"
	};
	bool ipv6 = PICK(0, 1, 1);
	union address local = address_of(ipv6 ? PICK(0, 1) ? "::" : "fd01::1" :
					 PICK(0, 1) ? "0.0.0.0" :
						      "10.2.0.1",
					 0);

	trial->family = ipv6 ? AF_INET6 : AF_INET;
	trial->fd = socket(trial->family, SOCK_DGRAM, 0);
	trial->to = address_of(
		hosts[random_below(&seed, ipv6 ? ARRAY_SIZE(hosts) : 7)],
		htons(4000 + random_below(&seed, 100)));
	if (trial->to.any.sa_family == AF_INET6)
		trial->to.v6.sin6_scope_id = PICK(0, if_nametoindex("d0"));
	set_options(trial);
	if (PICK(0, 1) && bind(trial->fd, &local.any, address_size(&local)))
		abort();
	trial->connected = !PICK(0, 1, 1) && !connect(trial->fd, &trial->to.any,
						      address_size(&trial->to));
}

static void begin_trial(CHECKS, struct trial *trial, struct ktw *wheel)
{
	size_t i;

	choose_socket(trial);
	trial->size = PICK(1, 2, 63, 64, 500, 1232, 1233, 1252, 1253, 1472);
	for (i = 0; i < trial->size; i++)
		trial->bytes[i] = i ? random_next(&seed) : trial - trials;
	trial->beat = (struct beat){ 0 };
	ASSERT_EQ(0, SENDER_OPEN(&trial->sender, wheel, trial->fd,
				 .stall_ns = STALL));
	ASSERT_EQ(0, ktw_datagram_init(&trial->beat.datagram, trial->sender, 0,
				       beat_failed, &trial->beat));
	ASSERT_EQ(0, ktw_datagram_set(&trial->beat.datagram, trial->bytes,
				      trial->size,
				      trial->connected ? NULL : &trial->to.any,
				      address_size(&trial->to)));
}

/* Stores each packet in its trial, without the IP identifier and the checksum that covers it. */
static void take_packets(int capture)
{
	struct packet packet;

	while (capture_next(capture, &packet)) {
		bool ipv4 = packet.bytes[0] == 0x45;

		if (ipv4) {
			memset(&packet.bytes[4], 0, 2);
			memset(&packet.bytes[10], 0, 2);
		}
		trials[packet.bytes[ipv4 ? 28 : 48]].packet = packet;
	}
}

static int try_sendmsg(struct trial *trial)
{
	long sent;

	sent = result(sendto(trial->fd, trial->bytes, trial->size, 0,
			     trial->connected ? NULL : &trial->to.any,
			     trial->connected ? 0 : address_size(&trial->to)));
	return sent < 0 ? sent : 0;
}

/* Returns whether the module has sent a packet. */
static bool compare(CHECKS, struct trial *trial, int capture)
{
	struct ktw_datagram_info info = beat_info(&trial->beat);
	struct packet ours = trial->packet;
	char host[INET6_ADDRSTRLEN];
	int err;

	trial->packet = (struct packet){ 0 };
	err = try_sendmsg(trial);
	take_packets(capture);
	inet_ntop(trial->to.any.sa_family,
		  trial->to.any.sa_family == AF_INET ?
			  (void *)&trial->to.v4.sin_addr :
			  (void *)&trial->to.v6.sin6_addr,
		  host, sizeof(host));
	EXPECT_TRUE(err == trial->beat.error &&
		    !memcmp(&ours, &trial->packet, sizeof(ours)))
	TH_LOG("to %s, connected %d, %zu bytes, reason %d: error %d for %d, device %d for %d, mark %u for %u",
	       host, trial->connected, trial->size, info.reason,
	       trial->beat.error, err, ours.device, trial->packet.device,
	       ours.mark, trial->packet.mark);
	return !info.reason && ours.size;
}

static void set_up_network(CHECKS)
{
	network_enter(_metadata);
	ASSERT_TRUE(IP(
		"route add 10.3.0.0/24 via 10.1.0.9 mtu lock 1300 hoplimit 7\n"
		"route add 239.0.0.0/8 dev d0\n"
		"route add default dev d1 table 7\n"
		"rule add fwmark 7 table 7\n"
		"rule add uidrange 65534-65534 to 10.3.0.0/24 table 7\n"
		"rule add tos 0x10 to 10.1.0.2 table 7\n"));
	ASSERT_TRUE(
		IP6("addr add fe80::1/64 dev d0 nodad\n"
		    "route add fd03::/64 via fd01::9 hoplimit 7\n"
		    "route add default dev d1 table 7\n"
		    "rule add fwmark 7 table 7\n"
		    "rule add uidrange 65534-65534 to fd03::/64 table 7\n"));
	/* These make a packet's priority and owner visible in its mark. */
	ASSERT_TRUE(
		NFT("table inet t {\nchain c {\n"
		    "type filter hook output priority 0\n"
		    "meta priority 0:5 meta mark set meta mark or 0x100\n"
		    "meta skuid 0 meta mark set meta mark or 0x200\n}\n}\n"));
}

TEST(module_sends_what_sendmsg_sends)
{
	unsigned int by_module = 0, round, i;
	struct loop loop;
	int capture;

	set_up_network(_metadata);
	capture = capture_open();
	ASSERT_EQ(0, LOOP_OPEN(&loop, LOOP_WAIT, KTW_BACKEND_KERNEL));
	for (round = 0; round < ROUNDS; round++) {
		for (i = 0; i < SOCKETS; i++)
			begin_trial(_metadata, &trials[i], loop.wheel);
		for (i = 0; i < SOCKETS; i++)
			ASSERT_EQ(0, ktw_send_at(&trials[i].beat.datagram,
						 now_ns() + 3 * STALL));
		for (i = 0; i < SOCKETS; i++) {
			trials[i].packet = (struct packet){ 0 };
			/* For a connection, sendmsg() may keep to a route that is out of date. */
			if (!trials[i].connected &&
			    !beat_info(&trials[i].beat).sent)
				set_options(&trials[i]);
		}
		for (i = 0; i < SOCKETS; i++)
			while (!beat_info(&trials[i].beat).sent &&
			       !trials[i].beat.errors)
				loop_turn(&loop, now_ns() + MS);
		take_packets(capture);
		for (i = 0; i < SOCKETS; i++) {
			by_module += compare(_metadata, &trials[i], capture);
			ktw_sender_close(trials[i].sender);
			close(trials[i].fd);
		}
	}
	TH_LOG("the module sent %u of %u", by_module, ROUNDS * SOCKETS);
	EXPECT_GT(by_module, ROUNDS * SOCKETS / 3);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
