/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An outbox is one open file of /dev/ktwheel_send: a wheel, and the sockets and datagrams of one
 * process.
 *
 * Its memory lives until the file is released. It ends earlier, when the process that opened it
 * closes a descriptor for it, which that process's exit does too. A child of fork() can
 * therefore keep neither a datagram going nor a socket open.
 *
 * The mutex is held by every ioctl and by the ending, so only its holder creates or frees anything.
 * The lock nests inside it. A datagram's timer holds the lock while it sends, so whoever has taken
 * the lock knows that no sending is under way.
 */
#ifndef _KTWHEEL_SEND_STATE_H
#define _KTWHEEL_SEND_STATE_H

#include <ktwheel/kernel.h>
#include <linux/fs.h>
#include <linux/ktwheel_send.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/xarray.h>

#include "packet.h"
#include "schedule.h"
#include "user.h"

/**
 * struct outbox_counters - the totals that fdinfo shows
 * @sockets: how many sockets there are
 * @datagrams: how many datagrams there are
 * @sent: how many times one has been sent
 * @missed: how many periods have been left out
 * @failed: how many times sending has failed
 * @declined: how many times one has been left to the process
 * @paused: how many times one has found its lease over
 */
struct outbox_counters {
	u64 sockets;
	u64 datagrams;
	u64 sent;
	u64 missed;
	u64 failed;
	u64 declined;
	u64 paused;
};

/**
 * struct outbox - an open file
 * @owner: the process that opened it; constant
 * @exec_id: tells which program that process was running; constant
 * @table: that process's table of descriptors, which is only ever compared; constant
 * @user: whom it counts against; constant
 * @pages: the pages of the slots. They are added under @mutex, and stay until the release.
 * @mutex: guards the fields from here to @lock. Timers read the first four, which do not
 *	change while there is a datagram.
 * @wheel: the datagrams' timers, or NULL before the setup and after the end
 * @notify: the process's shared wheel
 * @clock: the clock of @wheel
 * @offset: what the process's time namespace adds to that clock
 * @ended: no further call is accepted
 * @sockets: each &struct outbox_socket, by its id
 * @datagrams: each &struct datagram, by its id
 * @next_check: the id of the socket whose permission is checked next
 * @checked_at: when that was last done, on %CLOCK_MONOTONIC
 * @lock: guards the fields below. Only softirqs and threads take it.
 * @renewed_at: when the lease was last renewed, on %CLOCK_MONOTONIC
 * @paused: the datagrams that wait for the next renewal
 * @reports: those that have something to report
 * @counters: the totals
 */
struct outbox {
	struct pid *owner;
	u64 exec_id;
	fl_owner_t table;
	struct send_user *user;
	struct xarray pages;

	struct mutex mutex; /* see above */
	struct ktwheel *wheel;
	struct file *notify;
	clockid_t clock;
	s64 offset;
	bool ended;
	struct xarray sockets;
	struct xarray datagrams;
	unsigned long next_check;
	u64 checked_at;

	spinlock_t lock; /* see above */
	u64 renewed_at;
	struct list_head paused;
	struct list_head reports;
	struct outbox_counters counters;
};

/**
 * struct outbox_socket - a socket that the module may send from
 * @outbox: its outbox; constant
 * @sock: the socket, with a reference to its file; constant
 * @lease_ns: how long its datagrams go on after a renewal; constant
 * @datagrams: how many it has; under the mutex
 * @armed: those of them that may be armed, in the order in which they are checked; likewise
 * @refusals: how many of those checks have failed; under both locks
 */
struct outbox_socket {
	struct outbox *outbox;
	struct socket *sock;
	u64 lease_ns;
	unsigned int datagrams;
	struct list_head armed;
	u64 refusals;
};

enum datagram_state {
	DATAGRAM_IDLE,
	DATAGRAM_ARMED,
	DATAGRAM_PAUSED,
};

/**
 * struct datagram - bytes that are sent on a schedule
 * @timer: expires at the deadline in @slot, or before it
 * @socket: its socket; constant
 * @slot: its shared memory, which is untrusted; constant
 * @cookie: for its reports; constant
 * @id: its id; constant
 * @message: its bytes and address, or NULL until they are set; under both locks
 * @socket_link: in the socket's list, or empty; under the mutex
 * @state: this and the fields below are under the lock
 * @period: the time between its deadlines
 * @refusals: it may be sent while its socket has this number of them
 * @reported_at: when it last had an error to report, on %CLOCK_MONOTONIC, or 0
 * @error: what it has to report, or 0
 * @decline: likewise; an &enum ktwheel_send_decline
 * @pause_link: in the outbox's list while it is paused, and otherwise empty
 * @report_link: in the outbox's list while it has something to report, and otherwise empty
 */
struct datagram {
	struct ktwheel_timer timer;
	struct outbox_socket *socket;
	struct ktwheel_send_slot *slot;
	u64 cookie;
	u32 id;
	struct message *message;
	struct list_head socket_link;
	enum datagram_state state;
	struct schedule_period period;
	u64 refusals;
	u64 reported_at;
	int error;
	unsigned int decline;
	struct list_head pause_link;
	struct list_head report_link;
};

/* A timer can make a datagram idle, but only the holder of the mutex can end that state. */
static inline bool datagram_is_idle(const struct datagram *datagram)
{
	struct outbox *outbox = datagram->socket->outbox;
	bool idle;

	spin_lock_bh(&outbox->lock);
	idle = datagram->state == DATAGRAM_IDLE;
	spin_unlock_bh(&outbox->lock);
	return idle;
}

/* Takes the process's time namespace out of a time, saturating at both ends. */
static inline u64 outbox_wheel_time(const struct outbox *outbox, u64 time)
{
	s64 result;

	if (time >= SCHEDULE_END ||
	    check_sub_overflow((s64)time, outbox->offset, &result))
		return KTWHEEL_NEVER;
	return max_t(s64, result, 0);
}

/* The time as the process sees it, given a fresh reading of CLOCK_MONOTONIC. */
static inline u64 outbox_now(const struct outbox *outbox, u64 monotonic)
{
	return outbox->offset + (likely(outbox->clock == CLOCK_MONOTONIC) ?
					 monotonic :
					 ktwheel_now(outbox->wheel));
}

#endif /* _KTWHEEL_SEND_STATE_H */
