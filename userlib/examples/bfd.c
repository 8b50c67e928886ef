// SPDX-License-Identifier: MIT
/*
 * Usage: bfd LOCAL PEER
 *
 * One session of Bidirectional Forwarding Detection with a neighbour on the same link, over IPv4
 * (RFC 5880 and 5881). It prints each change of state. It has no authentication, echo or demand
 * mode. "make demo-bfd" runs it against BIRD.
 *
 * The periodic control packet is one datagram. The program only changes its bytes and its period,
 * so with the module the session stays up while the program cannot run.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <ktwheel.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "example.h"

#define PORT 3784
#define FIRST_SOURCE_PORT 49152
#define MULTIPLIER 3

/* The interval while the session is up, and at other times, in microseconds. */
#define FAST 10000
#define SLOW 1000000

enum state {
	ADMIN_DOWN,
	DOWN,
	INIT,
	UP
};

#define POLL 0x20
#define FINAL 0x10
#define AUTHENTICATED 0x04
#define MULTIPOINT 0x01

#define DIAGNOSIS_TIME_EXPIRED 1
#define DIAGNOSIS_PEER_DOWN 3

/* A control packet. Its words are in network order. */
struct packet {
	uint8_t version_and_diagnosis, state_and_flags, multiplier, length;
	uint32_t my_id, your_id, desired_interval, required_interval, echo;
};

static struct {
	enum state state;
	uint8_t diagnosis;
	bool polling; /* the peer has not yet confirmed our interval */
	uint32_t my_id, your_id;
	uint32_t peer_requires; /* the shortest interval that the peer accepts */
	uint32_t interval; /* the one at which we are sending, or 0 */
	struct packet sending;
} session = { .state = DOWN, .peer_requires = 1 };

static struct sockaddr_in local, peer;
static struct ktw_datagram beat;
static struct ktw_timer detection;
static struct ktw *wheel;
static int in, out;

static uint32_t longer(uint32_t a, uint32_t b)
{
	return a > b ? a : b;
}

static struct packet control_packet(uint8_t flags)
{
	return (struct packet){
		.version_and_diagnosis = 1 << 5 | session.diagnosis,
		.state_and_flags = session.state << 6 | flags,
		.multiplier = MULTIPLIER,
		.length = sizeof(struct packet),
		.my_id = session.my_id,
		.your_id = session.your_id,
		.desired_interval = htonl(session.state == UP ? FAST : SLOW),
		.required_interval = htonl(FAST),
	};
}

/* Brings the datagram up to date. Most packets from the peer change nothing. */
static void update_beat(void)
{
	struct packet packet = control_packet(session.polling ? POLL : 0);
	uint32_t interval = !session.peer_requires ?
				    0 :
				    longer(ntohl(packet.desired_interval),
					   session.peer_requires);
	uint64_t period = interval * KTW_USEC;

	if (memcmp(&packet, &session.sending, sizeof(packet)))
		MUST(ktw_datagram_set(&beat, &packet, sizeof(packet),
				      (struct sockaddr *)&peer, sizeof(peer)));
	session.sending = packet;
	if (!interval)
		ktw_datagram_stop(&beat);
	else if (interval != session.interval)
		MUST(ktw_send_between(&beat, ktw_now(wheel), period * 3 / 4,
				      period));
	session.interval = interval;
}

static void change_state(enum state state, uint8_t diagnosis)
{
	static const char *const names[] = { [DOWN] = "down", "init", "up" };
	struct ktw_datagram_info info;

	session.state = state;
	session.diagnosis = diagnosis;
	session.polling = state == UP;
	MUST(ktw_datagram_get_info(&beat, &info));
	printf("%s (%s)\n", names[state], ktw_send_reason_text(info.reason));
	fflush(stdout);
}

/* The checks of RFC 5880, 6.8.6. */
static bool is_valid(const struct packet *packet, ssize_t size)
{
	return size >= (ssize_t)sizeof(*packet) &&
	       packet->length >= sizeof(*packet) && packet->length <= size &&
	       packet->version_and_diagnosis >> 5 == 1 && packet->multiplier &&
	       !(packet->state_and_flags & (AUTHENTICATED | MULTIPOINT)) &&
	       packet->my_id &&
	       (packet->your_id ? packet->your_id == session.my_id :
				  packet->state_and_flags >> 6 <= DOWN);
}

static void follow_peer(enum state theirs)
{
	if (session.state != DOWN &&
	    (theirs == ADMIN_DOWN || (theirs == DOWN && session.state == UP)))
		change_state(DOWN, DIAGNOSIS_PEER_DOWN);
	else if (session.state == DOWN && theirs == DOWN)
		change_state(INIT, 0);
	else if ((session.state == DOWN && theirs == INIT) ||
		 (session.state == INIT && theirs >= INIT))
		change_state(UP, 0);
}

static void take_packet(const struct packet *packet)
{
	uint32_t expected = longer(FAST, ntohl(packet->desired_interval));

	session.your_id = packet->my_id;
	session.peer_requires = ntohl(packet->required_interval);
	if (packet->state_and_flags & FINAL)
		session.polling = false;
	follow_peer(packet->state_and_flags >> 6);
	update_beat();
	MUST(ktw_arm_in(&detection, packet->multiplier * KTW_USEC * expected));
	if (packet->state_and_flags & POLL) {
		struct packet answer = control_packet(FINAL);

		sendto(out, &answer, sizeof(answer), MSG_DONTWAIT,
		       (struct sockaddr *)&peer, sizeof(peer));
	}
}

/* Only a packet that no router has passed on can come with the highest time to live. */
static bool is_from_neighbour(struct msghdr *message)
{
	const struct sockaddr_in *from = message->msg_name;
	const struct cmsghdr *control = CMSG_FIRSTHDR(message);
	int ttl = 0;

	if (control && control->cmsg_type == IP_TTL)
		memcpy(&ttl, CMSG_DATA(control), sizeof(ttl));
	return ttl == 255 && from->sin_addr.s_addr == peer.sin_addr.s_addr;
}

static void receive_packets(void)
{
	for (;;) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
		struct sockaddr_in from;
		struct packet packet;
		struct msghdr message = {
			.msg_name = &from,
			.msg_namelen = sizeof(from),
			.msg_iov = &(struct iovec){ &packet, sizeof(packet) },
			.msg_iovlen = 1,
			.msg_control = control,
			.msg_controllen = sizeof(control),
		};
		ssize_t size = recvmsg(in, &message, MSG_DONTWAIT | MSG_TRUNC);

		if (size < 0)
			return;
		if (is_from_neighbour(&message) && is_valid(&packet, size))
			take_packet(&packet);
	}
}

static void peer_is_silent(struct ktw_timer *timer,
			   const struct ktw_expiry *expiry, void *data)
{
	/* If it is this program that has stalled, the peer's packets are waiting. */
	receive_packets();
	if (ktw_pending(timer))
		return;
	session.your_id = 0;
	if (session.state != DOWN)
		change_state(DOWN, DIAGNOSIS_TIME_EXPIRED);
	update_beat();
}

static void cannot_send(struct ktw_datagram *datagram, int error, void *data)
{
	warnx("cannot send: %s", strerror(-error));
}

static struct sockaddr_in parse_address(const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(PORT) };

	if (inet_pton(AF_INET, text, &address.sin_addr) != 1)
		errx(2, "'%s' is not an IPv4 address", text);
	return address;
}

static void open_sockets(void)
{
	struct sockaddr_in source = local;
	int ttl = 255, on = 1, port = FIRST_SOURCE_PORT;

	in = socket(AF_INET, SOCK_DGRAM, 0);
	out = socket(AF_INET, SOCK_DGRAM, 0);
	if (setsockopt(in, IPPROTO_IP, IP_RECVTTL, &on, sizeof(on)) ||
	    setsockopt(out, IPPROTO_IP, IP_TTL, &ttl, sizeof(ttl)) ||
	    bind(in, (struct sockaddr *)&local, sizeof(local)))
		err(1, "cannot listen");
	do {
		if (port > UINT16_MAX)
			err(1, "cannot get a source port");
		source.sin_port = htons(port++);
	} while (bind(out, (struct sockaddr *)&source, sizeof(source)));
}

int main(int argc, char **argv)
{
	struct ktw_sender *sender;
	struct pollfd watched[2];

	if (argc != 3)
		errx(2, "give the local address and the peer's");
	local = parse_address(argv[1]);
	peer = parse_address(argv[2]);
	open_sockets();
	while (!session.my_id)
		EXPECT(getrandom(&session.my_id, sizeof(session.my_id),
				 GRND_INSECURE) > 0);
	MUST(ktw_open(&wheel, NULL));
	MUST(ktw_timer_init(&detection, wheel, 0, peer_is_silent, NULL));
	MUST(ktw_sender_open(&sender, wheel, out, NULL));
	MUST(ktw_datagram_init(&beat, sender, KTW_EXACT, cannot_send, NULL));
	update_beat();

	watched[0] = (struct pollfd){ .fd = in, .events = POLLIN };
	watched[1] = (struct pollfd){ MUST(ktw_fd(wheel)), POLLIN, 0 };
	while (poll(watched, 2, -1) >= 0 || errno == EINTR) {
		receive_packets();
		MUST(ktw_dispatch(wheel, 0));
	}
	err(1, "cannot poll");
}
