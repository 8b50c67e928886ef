// SPDX-License-Identifier: GPL-2.0-only
/* Groups: firewall */
/* What changes around a datagram that the module is sending: options, routes, rules and devices. */
#include <linux/bpf.h>
#include <linux/net_tstamp.h>
#include <netinet/udp.h>
#include <sys/stat.h>

#include "network.h"

#define CGROUP "/sys/fs/cgroup/ktwheel-network-test"
#define PERIOD (5 * MS)

static struct loop loop;
static struct ktw_sender *sender;
static struct beat beat;
static int fd, capture;

FIXTURE(network){};

FIXTURE_VARIANT(network)
{
	const char *peer;
	const char *remove_route, *add_route;
	int sendmsg_hook;
};

FIXTURE_VARIANT_ADD(network, ipv4){ "10.1.0.2", "route del 10.1.0.0/24\n",
				    "route add 10.1.0.0/24 dev d0\n",
				    BPF_CGROUP_UDP4_SENDMSG };
FIXTURE_VARIANT_ADD(network, ipv6){ "fd01::2", "route del fd01::/64\n",
				    "route add fd01::/64 dev d0\n",
				    BPF_CGROUP_UDP6_SENDMSG };

static bool packet_leaves(struct packet *packet)
{
	uint64_t end = now_ns() + PATIENCE;

	while (capture_next(capture, packet))
		;
	while (!capture_next(capture, packet) && now_ns() < end)
		loop_turn(&loop, now_ns() + MS);
	return packet->size > 0;
}

static bool nothing_leaves(void)
{
	struct packet packet;

	while (capture_next(capture, &packet))
		;
	run_for(&loop, 10 * PERIOD);
	return !capture_next(capture, &packet);
}

static bool reason_becomes(enum ktw_send_reason reason)
{
	uint64_t end = now_ns() + PATIENCE;

	while (beat_info(&beat).reason != reason && now_ns() < end)
		loop_turn(&loop, now_ns() + MS);
	return beat_info(&beat).reason == reason;
}

static bool error_becomes(int error)
{
	beat.error = 0;
	while (beat.error != error)
		if (!loop_await(&loop, &beat.errors, beat.errors + 1))
			return false;
	return true;
}

FIXTURE_SETUP(network)
{
	union address to = address_of(variant->peer, htons(4000));

	network_enter(_metadata);
	/* The harness leaves out the teardown after a setup that has failed. */
	rmdir(CGROUP);
	ASSERT_EQ(0, mkdir(CGROUP, 0755));
	ASSERT_EQ(0, write_text(CGROUP "/cgroup.procs", "0"));
	capture = capture_open();
	fd = socket(to.any.sa_family, SOCK_DGRAM, 0);
	ASSERT_EQ(0, LOOP_OPEN(&loop, LOOP_WAIT, KTW_BACKEND_KERNEL));
	ASSERT_EQ(0, ktw_sender_open(&sender, loop.wheel, fd, NULL));
	ASSERT_EQ(0, beat_init(&beat, sender, 0, &to));
	ASSERT_EQ(0, ktw_send_every(&beat.datagram, 0, PERIOD));
	ASSERT_TRUE(packet_leaves(&(struct packet){ 0 }));
	ASSERT_EQ(KTW_SEND_BY_MODULE, beat_info(&beat).reason);
}

FIXTURE_TEARDOWN_PARENT(network)
{
	rmdir(CGROUP);
}

TEST_F(network, firewall_rule_that_comes_later_applies)
{
	ASSERT_TRUE(NFT("table inet t {\nchain c {\n"
			"type filter hook output priority 0\n"
			"meta skuid 0 udp dport 4000 drop\n}\n}\n"));
	EXPECT_TRUE(error_becomes(-EPERM));
	EXPECT_TRUE(nothing_leaves());
	ASSERT_TRUE(NFT("flush ruleset\n"));
	EXPECT_TRUE(packet_leaves(&(struct packet){ 0 }));
	EXPECT_EQ(KTW_SEND_BY_MODULE, beat_info(&beat).reason);
}

TEST_F(network, beats_carry_on_when_a_route_or_device_comes_back)
{
	ASSERT_TRUE(IP(variant->remove_route));
	EXPECT_TRUE(error_becomes(-ENETUNREACH));
	ASSERT_TRUE(IP(variant->add_route));
	EXPECT_TRUE(packet_leaves(&(struct packet){ 0 }));
	ASSERT_TRUE(IP("link del d0\n"));
	EXPECT_TRUE(error_becomes(-ENETUNREACH));
	ASSERT_TRUE(IP(ADD_FIRST_DEVICE));
	EXPECT_TRUE(packet_leaves(&(struct packet){ 0 }));
	EXPECT_EQ(KTW_SEND_BY_MODULE, beat_info(&beat).reason);
}

TEST_F(network, packets_stay_in_the_namespace_of_the_socket)
{
	int elsewhere;

	network_enter(_metadata);
	elsewhere = capture_open();
	ASSERT_EQ(0, ktw_send_every(&beat.datagram, 0, 2 * PERIOD));
	EXPECT_TRUE(packet_leaves(&(struct packet){ 0 }));
	EXPECT_FALSE(capture_next(elsewhere, &(struct packet){ 0 }));
}

/* Gives the test's cgroup a program that refuses everything. */
static int refuse_in_cgroup(int type, int hook)
{
	struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K },
				   { BPF_JMP | BPF_EXIT } };
	union bpf_attr load = { 0 }, attach = { 0 };

	load.prog_type = type;
	load.expected_attach_type = hook;
	load.insns = (uintptr_t)code;
	load.insn_cnt = ARRAY_SIZE(code);
	load.license = (uintptr_t) "GPL";
	attach.attach_bpf_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, 72);
	attach.target_fd = open(CGROUP, O_RDONLY);
	attach.attach_type = hook;
	return result(syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, 16));
}

TEST_F(network, cgroup_program_for_packets_that_comes_later_applies)
{
	ASSERT_EQ(0, refuse_in_cgroup(BPF_PROG_TYPE_CGROUP_SKB,
				      BPF_CGROUP_INET_EGRESS));
	EXPECT_TRUE(error_becomes(-EPERM));
	EXPECT_TRUE(nothing_leaves());
}

TEST_F(network, cgroup_program_for_sendmsg_stops_the_module_at_once)
{
	uint64_t sent;

	ASSERT_EQ(0, refuse_in_cgroup(BPF_PROG_TYPE_CGROUP_SOCK_ADDR,
				      variant->sendmsg_hook));
	sleep_ns(2 * PERIOD);
	sent = beat_info(&beat).sent;
	sleep_ns(10 * PERIOD);
	EXPECT_EQ(sent, beat_info(&beat).sent);
	EXPECT_TRUE(error_becomes(-EPERM));
	EXPECT_EQ(KTW_SEND_CGROUP, beat_info(&beat).reason);
}

static void expect_library_for_a_while(CHECKS, int level, int name,
				       const void *on, socklen_t size)
{
	ASSERT_EQ(0, setsockopt(fd, level, name, on, size));
	EXPECT_TRUE(reason_becomes(KTW_SEND_SOCKET_OPTION));
	ASSERT_EQ(0, setsockopt(fd, level, name, &(int){ 0 },
				size == sizeof(int) ? size : 0));
	EXPECT_TRUE(reason_becomes(KTW_SEND_BY_MODULE));
}

TEST_F(network, library_sends_while_an_option_is_set_that_the_module_lacks)
{
	static const unsigned char no_operations[8] = { 1, 1, 1, 1, 1, 1, 1, 1 };
	static const unsigned char padding[8] = { 0, 0, 1, 4 };

	expect_library_for_a_while(_metadata, IPPROTO_UDP, UDP_SEGMENT,
				   &(int){ 1000 }, sizeof(int));
	expect_library_for_a_while(_metadata, IPPROTO_UDP, UDP_CORK,
				   &(int){ 1 }, sizeof(int));
	expect_library_for_a_while(_metadata, SOL_SOCKET, SO_TIMESTAMPING,
				   &(int){ SOF_TIMESTAMPING_TX_SOFTWARE },
				   sizeof(int));
	if (strchr(variant->peer, ':'))
		expect_library_for_a_while(_metadata, IPPROTO_IPV6,
					   IPV6_DSTOPTS, padding, 8);
	else
		expect_library_for_a_while(_metadata, IPPROTO_IP, IP_OPTIONS,
					   no_operations, 8);
}

TEST_F(network, library_sends_once_the_path_is_too_narrow)
{
	union address to = address_of(variant->peer, htons(4000));
	static char text[1401];

	memset(text, 'x', 1400);
	ASSERT_EQ(0, beat_set(&beat, text, &to));
	ASSERT_EQ(KTW_SEND_BY_MODULE, beat_info(&beat).reason);
	ASSERT_TRUE(IP("link set d0 mtu 1280\n"));
	EXPECT_TRUE(reason_becomes(KTW_SEND_TOO_LARGE));
	EXPECT_EQ(0, beat_info(&beat).failed);
}

TEST_F(network, socket_that_has_lost_its_port_gets_another)
{
	struct packet packet;

	ASSERT_EQ(0, connect(fd, &(struct sockaddr){ AF_UNSPEC }, 16));
	run_for(&loop, 2 * PERIOD);
	ASSERT_TRUE(packet_leaves(&packet));
	EXPECT_NE(0, local_address(fd).v4.sin_port);
}

TEST_F(network, ping_socket_is_refused)
{
	struct ktw_sender *other;
	int ping;

	ASSERT_EQ(0, write_text("/proc/sys/net/ipv4/ping_group_range", "0 0"));
	ping = socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP);
	EXPECT_EQ(-EPROTONOSUPPORT,
		  ktw_sender_open(&other, loop.wheel, ping, NULL));
}

/* The other end of this device has no address, so nobody answers for the dead peer. */
TEST_F(network, dead_peer_leaves_room_in_the_buffer_for_live_ones)
{
	union address to =
		address_of(strchr(variant->peer, ':') ? "fd04::2" : "10.4.0.2",
			   htons(4000));
	struct beat dead;

	ASSERT_TRUE(IP("link add v0 up type veth peer name v1\n"
		       "link set v1 up\n"
		       "addr add 10.4.0.1/24 dev v0\n"
		       "addr add fd04::1/64 dev v0 nodad\n"));
	ASSERT_EQ(0, set_option(fd, SOL_SOCKET, SO_SNDBUF, 8192));
	ASSERT_EQ(0, beat_init(&dead, sender, 0, &to));
	ASSERT_EQ(0, ktw_send_every(&dead.datagram, 0, PERIOD));
	ASSERT_TRUE(loop_await(&loop, &dead.errors, 5));
	EXPECT_EQ(-EHOSTUNREACH, dead.error);
	EXPECT_EQ(0, beat.errors);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
