/* SPDX-License-Identifier: MIT */
/*
 * The contents of senders and datagrams. The wheel's lock guards them.
 *
 * A datagram that is pending is held either by the module, or by the library, which sends it from
 * the datagram's own timer. That timer also runs the program's callback, whoever has sent.
 *
 * All but its timer is memory of the library's, which its sender owns. So a sender can be closed
 * after its wheel, when the program may already have freed the datagrams.
 */
#ifndef KTW_SEND_H
#define KTW_SEND_H

#include <linux/ktwheel_send.h>
#include <netinet/in.h>
#include <sys/types.h>

#include "../arm.h"
#include "../backoff.h"
#include "send/schedule.h"

#define DEFAULT_STALL_NS (5 * KTW_SEC)

/**
 * struct ktw_sender - a socket on a wheel
 * @anchor: a timer that is never armed. Like any, it tells whether the wheel is still open.
 * @datagrams: its datagrams
 * @fd: the library's own descriptor for the socket; constant
 * @inode: the socket's, by which that descriptor is recognised; constant
 * @family: the socket's; constant
 * @stall: how long the module goes on sending for a program that has stalled; constant
 * @random: the state of the generator for jitter
 * @closing: ktw_sender_close() has begun
 * @reason: why the module sends none of its datagrams, or 0
 * @refusal: the errno that goes with that, or 0
 * @id: without a @reason, the module's id for the socket
 * @link: without a @reason, in the outbox's list
 */
struct ktw_sender {
	struct ktw_timer anchor;
	struct ktwheel_link datagrams;
	int fd;
	uint64_t inode;
	int family;
	uint64_t stall;
	uint64_t random;
	bool closing;
	enum ktw_send_reason reason;
	int refusal;
	uint32_t id;
	struct ktwheel_link link;
};

/**
 * struct content - what is sent
 * @to: the address
 * @to_size: its size, or 0 for the socket's peer
 * @size: the number of bytes
 * @ipv4: it travels by IPv4, which allows fewer bytes
 * @bytes: the bytes
 */
struct content {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} to;
	uint16_t to_size;
	uint16_t size;
	bool ipv4;
	unsigned char bytes[];
};

struct retransmission {
	struct ktw_retry_policy policy;
	struct attempts attempts;
};

/**
 * struct datagram - a datagram
 * @link: in its sender's list
 * @timer: the timer at the start of the program's &struct ktw_datagram
 * @sender: its sender
 * @callback: the program's, or NULL
 * @content: what it sends, or NULL until that is set
 * @retransmission: NULL until it is first sent until acknowledged
 * @deadline: unless the module holds it, when it is next sent, or %KTW_NEVER
 * @retry_at: it is not sent before this time either, because the socket was full
 * @period: the time between its deadlines
 * @until_acked: @retransmission gives the deadlines instead
 * @exact: it has %KTW_EXACT
 * @quiet: its callback has been told of an error since it was armed, at @reported_at
 * @reported_at: see above
 * @error: what its callback is yet to be told, or 0
 * @sent: how many times it has been sent, beside those that @slot counts
 * @missed: likewise, for periods that were left out
 * @failed: likewise, for failures
 * @slot: its memory in the module, or NULL if the module does not know it
 * @id: with a @slot, the module's id for it
 * @uploaded: the module has the present @content
 * @in_module: the module holds it, or has sent it for the last time
 * @reason: why the module has last declined it, or 0 if it has not
 * @refusal: the errno that goes with that, or 0
 * @declined_at: when that was
 */
struct datagram {
	struct ktwheel_link link;
	struct timer *timer;
	struct ktw_sender *sender;
	ktw_datagram_callback *callback;
	struct content *content;
	struct retransmission *retransmission;

	uint64_t deadline;
	uint64_t retry_at;
	struct schedule_period period;
	bool until_acked;
	bool exact;
	bool quiet;
	int error;
	uint64_t reported_at;
	uint64_t sent, missed, failed;

	struct ktwheel_send_slot *slot;
	uint32_t id;
	bool uploaded;
	bool in_module;
	enum ktw_send_reason reason;
	int refusal;
	uint64_t declined_at;
};

/* The contents of a struct ktw_datagram. Its state is NULL once it is being destroyed. */
struct handle {
	struct ktw_timer timer;
	struct datagram *state;
};

_Static_assert(sizeof(struct handle) <= sizeof(struct ktw_datagram),
	       "struct ktw_datagram is part of the ABI");

static inline struct datagram *datagram_of_timer(const struct timer *timer)
{
	return ((const struct handle *)timer)->state;
}

static inline struct datagram *datagram_of_link(struct ktwheel_link *link)
{
	return container_of(link, struct datagram, link);
}

static inline struct ktw *datagram_wheel(const struct datagram *datagram)
{
	return datagram->timer->wheel;
}

/* When the library is next to send a datagram. */
static inline uint64_t datagram_due(const struct datagram *datagram)
{
	return datagram->in_module ?
		       KTW_NEVER :
		       max_u64(datagram->deadline, datagram->retry_at);
}

/* Sets a datagram's timer for whatever it has to do next. */
static inline int datagram_set_timer(const struct datagram *datagram)
{
	uint64_t when = datagram->error ? wheel_time(datagram_wheel(datagram)) :
					  datagram_due(datagram);

	if (when != KTW_NEVER)
		return timer_arm(datagram->timer, when);
	timer_cancel(datagram->timer);
	return 0;
}

#endif /* KTW_SEND_H */
