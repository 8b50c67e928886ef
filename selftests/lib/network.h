/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A network namespace whose two devices lead nowhere, and a packet socket that is the receiver of
 * all that is sent on them.
 */
#ifndef SELFTESTS_NETWORK_H
#define SELFTESTS_NETWORK_H

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>

#include "send.h"

#ifndef SO_RCVMARK
#define SO_RCVMARK 75
#endif

/* Gives @lines to a program, and returns whether that succeeded. */
static inline bool feed(const char *command, const char *lines)
{
	FILE *input = popen(command, "we");

	fputs(lines, input);
	return !pclose(input);
}

#define IP(lines) feed("/bin/ip -batch -", lines)
#define IP6(lines) feed("/bin/ip -6 -batch -", lines)
#define NFT(lines) feed("cat >/tmp/rules && /usr/sbin/nft -f /tmp/rules", lines)

#define ADD_FIRST_DEVICE                      \
	"link add d0 up type dummy\n"         \
	"addr add 10.1.0.1/24 brd + dev d0\n" \
	"addr add fd01::1/64 dev d0 nodad\n"

static inline void network_enter(CHECKS)
{
	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	ASSERT_TRUE(IP("link set lo up\n" ADD_FIRST_DEVICE
		       "link add d1 up mtu 1280 type dummy\n"
		       "addr add 10.2.0.1/24 dev d1\n"
		       "addr add fd02::1/64 dev d1 nodad\n"));
}

/**
 * struct packet - an IP packet that has left
 * @device: the index of its device
 * @mark: its mark in the firewall
 * @size: its length
 * @bytes: its headers and payload
 */
struct packet {
	int device;
	uint32_t mark;
	ssize_t size;
	unsigned char bytes[1600];
};

static inline int capture_open(void)
{
	int fd =
		socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_ALL));

	if (set_option(fd, SOL_SOCKET, SO_RCVMARK, 1) ||
	    set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20))
		abort();
	return fd;
}

/* Takes the next UDP packet that has no options and is not a later fragment, if there is one. */
static inline bool capture_next(int fd, struct packet *packet)
{
	const unsigned char *ip = packet->bytes;
	char control[CMSG_SPACE(sizeof(packet->mark))];
	struct sockaddr_ll from;

	do {
		struct msghdr message = {
			.msg_name = &from,
			.msg_namelen = sizeof(from),
			.msg_iov = &(struct iovec){ packet->bytes,
						    sizeof(packet->bytes) },
			.msg_iovlen = 1,
			.msg_control = control,
			.msg_controllen = sizeof(control),
		};

		*packet = (struct packet){ 0 };
		packet->size = recvmsg(fd, &message, 0);
		if (packet->size < 0)
			return false;
		memcpy(&packet->mark, CMSG_DATA(CMSG_FIRSTHDR(&message)),
		       sizeof(packet->mark));
		packet->device = from.sll_ifindex;
	} while (from.sll_pkttype != PACKET_OUTGOING ||
		 !(from.sll_protocol == htons(ETH_P_IP) ?
			   ip[0] == 0x45 && ip[9] == IPPROTO_UDP &&
				   !(ip[6] & 0x1f) && !ip[7] :
			   from.sll_protocol == htons(ETH_P_IPV6) &&
				   ip[6] == IPPROTO_UDP));
	return true;
}

#endif /* SELFTESTS_NETWORK_H */
