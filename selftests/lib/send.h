/* SPDX-License-Identifier: GPL-2.0-only */
/* For tests of datagrams. Every receiver is a socket of the test's own, on loopback. */
#ifndef SELFTESTS_SEND_H
#define SELFTESTS_SEND_H

#include <arpa/inet.h>
#include <sys/socket.h>

#include "loops.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline socklen_t address_size(const union address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) :
						   sizeof(address->v6);
}

/* @port is in network order. */
static inline union address address_of(const char *text, uint16_t port)
{
	union address address = { .v6 = { .sin6_port = port } };
	bool v6 = strchr(text, ':');

	address.any.sa_family = v6 ? AF_INET6 : AF_INET;
	if (inet_pton(address.any.sa_family, text,
		      v6 ? (void *)&address.v6.sin6_addr :
			   (void *)&address.v4.sin_addr) != 1)
		abort();
	return address;
}

static inline union address local_address(int fd)
{
	union address address = { 0 };
	socklen_t size = sizeof(address);

	if (getsockname(fd, &address.any, &size))
		abort();
	return address;
}

static inline int set_option(int fd, int level, int name, int value)
{
	return result(setsockopt(fd, level, name, &value, sizeof(value)));
}

/**
 * struct receiver - a socket, and what has arrived on it
 * @fd: the socket
 * @address: its address
 * @count: how many datagrams receive() has taken
 * @size: the size of the last
 * @bytes: its first bytes
 * @from: its source
 * @arrived_at: when it arrived, on CLOCK_MONOTONIC. That is exact only once
 *	receiver_keep_times() has been called.
 */
struct receiver {
	int fd;
	union address address;
	unsigned int count;
	size_t size;
	char bytes[2048];
	union address from;
	uint64_t arrived_at;
};

static inline int receiver_open(struct receiver *receiver, const char *host)
{
	union address address = address_of(host, 0);

	*receiver = (struct receiver){ socket(address.any.sa_family,
					      SOCK_DGRAM | SOCK_NONBLOCK, 0) };
	if (bind(receiver->fd, &address.any, address_size(&address)))
		return -errno;
	receiver->address = local_address(receiver->fd);
	set_option(receiver->fd, SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20);
	return 0;
}

/* The kernel begins to stamp packets a moment after it has been asked to. */
static inline void receiver_keep_times(struct receiver *receiver)
{
	if (set_option(receiver->fd, SOL_SOCKET, SO_TIMESTAMPNS, 1))
		abort();
	sleep_ns(20 * MS);
}

/* How far the wall clock is ahead. The error is under a microsecond, and makes no packet early. */
static inline uint64_t wall_clock_offset(void)
{
	static uint64_t offset;

	if (!offset) {
		now_ns();
		offset = clock_ns(CLOCK_REALTIME);
		offset -= now_ns();
	}
	return offset;
}

/* Takes one datagram, if there is one. */
static inline bool receive(struct receiver *receiver)
{
	char control[CMSG_SPACE(sizeof(struct timespec))];
	struct msghdr message = {
		.msg_name = &receiver->from,
		.msg_namelen = sizeof(receiver->from),
		.msg_iov = &(struct iovec){ receiver->bytes,
					    sizeof(receiver->bytes) },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(receiver->fd, &message, MSG_TRUNC);
	struct timespec time;

	if (size < 0)
		return false;
	receiver->size = size;
	receiver->count++;
	receiver->arrived_at = now_ns();
	if (CMSG_FIRSTHDR(&message)) {
		memcpy(&time, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(time));
		receiver->arrived_at = time.tv_sec * SECOND + time.tv_nsec -
				       wall_clock_offset();
	}
	return true;
}

/* Takes all that there are, and returns how many. */
static inline unsigned int receive_all(struct receiver *receiver)
{
	unsigned int before = receiver->count;

	while (receive(receiver))
		;
	return receiver->count - before;
}

/* Runs a loop until a datagram has arrived. Returns false if none does. */
static inline bool await_datagram(struct loop *loop, struct receiver *receiver)
{
	uint64_t end = now_ns() + PATIENCE;

	while (!receive(receiver)) {
		if (now_ns() > end)
			return false;
		loop_turn(loop, loop_now(loop) + MS);
	}
	return true;
}

static inline void run_for(struct loop *loop, uint64_t ns)
{
	uint64_t end = loop_now(loop) + ns;

	while (loop_now(loop) < end)
		loop_turn(loop, end);
}

/* A datagram that remembers its errors. */
struct beat {
	struct ktw_datagram datagram;
	unsigned int errors;
	int error;
	uint64_t told_at;
};

static inline void beat_failed(struct ktw_datagram *datagram, int error,
			       void *data)
{
	struct beat *beat = data;

	if (datagram != &beat->datagram || error >= 0)
		abort();
	__atomic_store_n(&beat->error, error, __ATOMIC_RELAXED);
	__atomic_store_n(&beat->told_at, now_ns(), __ATOMIC_RELAXED);
	__atomic_add_fetch(&beat->errors, 1, __ATOMIC_RELEASE);
}

static inline int beat_set(struct beat *beat, const char *text,
			   const union address *to)
{
	return ktw_datagram_set(&beat->datagram, text, strlen(text),
				to ? &to->any : NULL,
				to ? address_size(to) : 0);
}

static inline int beat_init(struct beat *beat, struct ktw_sender *sender,
			    unsigned int flags, const union address *to)
{
	*beat = (struct beat){ 0 };
	return ktw_datagram_init(&beat->datagram, sender, flags, beat_failed, beat) ?:
		       beat_set(beat, "beat", to);
}

static inline struct ktw_datagram_info beat_info(const struct beat *beat)
{
	struct ktw_datagram_info info;

	if (ktw_datagram_get_info(&beat->datagram, &info))
		abort();
	return info;
}

#define SENDER_OPEN(sender, wheel, fd, ...) \
	ktw_sender_open(sender, wheel, fd,  \
			&(struct ktw_sender_options){ __VA_ARGS__ })

/**
 * struct rig - a loop that can send one datagram to one receiver
 * @loop: the loop
 * @receiver: the receiver
 * @fd: the socket that sends
 * @sender: its sender
 * @beat: the datagram
 * @reason: who should be sending
 */
struct rig {
	struct loop loop;
	struct receiver receiver;
	int fd;
	struct ktw_sender *sender;
	struct beat beat;
	enum ktw_send_reason reason;
};

/* Follows the opening of the loop. On the kernel backend the module must send. */
static inline void rig_complete(CHECKS, struct rig *rig, uint64_t stall,
				unsigned int flags)
{
	bool kernel = wheel_info(rig->loop.wheel).backend == KTW_BACKEND_KERNEL;

	rig->reason = kernel ? KTW_SEND_BY_MODULE : KTW_SEND_BACKEND;
	ASSERT_EQ(0, receiver_open(&rig->receiver, "127.0.0.1"));
	rig->fd = socket(AF_INET, SOCK_DGRAM, 0);
	ASSERT_EQ(0, SENDER_OPEN(&rig->sender, rig->loop.wheel, rig->fd,
				 KTW_SEND_IN_KERNEL, .stall_ns = stall));
	ASSERT_EQ(0, beat_init(&rig->beat, rig->sender, flags,
			       &rig->receiver.address));
	ASSERT_EQ(rig->reason, beat_info(&rig->beat).reason);
}

static inline void rig_close(struct rig *rig)
{
	ktw_sender_close(rig->sender);
	loop_close(&rig->loop);
	close(rig->fd);
	close(rig->receiver.fd);
}

#endif /* SELFTESTS_SEND_H */
