// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "expire.h"
#include "lease.h"

/* A renewal checks this many sockets again, unless one has done that within this time. */
#define CHECKS_PER_RENEWAL 256
#define CHECK_INTERVAL_NS (400 * NSEC_PER_MSEC)

/* Returns the next of a socket's datagrams that is armed or paused, or NULL. */
static const struct datagram *next_to_check(struct outbox_socket *socket)
{
	struct datagram *datagram, *next;

	list_for_each_entry_safe(datagram, next, &socket->armed, socket_link) {
		if (!datagram_is_idle(datagram)) {
			list_rotate_left(&socket->armed);
			return datagram;
		}
		list_del_init(&datagram->socket_link);
		cond_resched();
	}
	return NULL;
}

/*
 * Security modules judge the calling process, so a timer cannot ask them. This asks them about
 * one of a socket's datagrams. If they refuse, none is sent until it has been armed again.
 */
static void check_socket(struct outbox_socket *socket)
{
	const struct datagram *datagram = next_to_check(socket);

	if (!datagram || !packet_is_forbidden(socket->sock, datagram->message))
		return;
	spin_lock_bh(&socket->outbox->lock);
	socket->refusals++;
	spin_unlock_bh(&socket->outbox->lock);
}

static void check_some_sockets(struct outbox *outbox)
{
	unsigned int left = CHECKS_PER_RENEWAL;
	u64 now = ktime_get_ns();
	struct outbox_socket *socket;
	unsigned long id;

	if (now - outbox->checked_at < CHECK_INTERVAL_NS)
		return;
	outbox->checked_at = now;
	xa_for_each_start(&outbox->sockets, id, socket, outbox->next_check) {
		if (!left--)
			break;
		check_socket(socket);
	}
	outbox->next_check = socket ? id : 0;
}

void lease_extend(struct outbox *outbox)
{
	LIST_HEAD(paused);

	check_some_sockets(outbox);
	spin_lock_bh(&outbox->lock);
	outbox->renewed_at = ktime_get_ns();
	list_splice_init(&outbox->paused, &paused);
	while (!list_empty(&paused)) {
		struct datagram *datagram =
			list_first_entry(&paused, struct datagram, pause_link);

		expire_begin(datagram, READ_ONCE(datagram->slot->deadline_ns));
		spin_unlock_bh(&outbox->lock);
		cond_resched();
		spin_lock_bh(&outbox->lock);
	}
	spin_unlock_bh(&outbox->lock);
}

/* Takes the first report off the list, and returns its datagram, or NULL. */
static struct datagram *take_report(struct outbox *outbox,
				    struct ktwheel_send_report *report)
{
	struct datagram *datagram;

	spin_lock_bh(&outbox->lock);
	datagram = list_first_entry_or_null(&outbox->reports, struct datagram,
					    report_link);
	if (datagram) {
		*report = (struct ktwheel_send_report){ datagram->cookie,
							datagram->error,
							datagram->decline };
		datagram->error = 0;
		datagram->decline = 0;
		list_del_init(&datagram->report_link);
	}
	spin_unlock_bh(&outbox->lock);
	return datagram;
}

/* Puts back a report that could not be copied. The datagram may have a newer one by now. */
static void put_back(struct datagram *datagram,
		     const struct ktwheel_send_report *report)
{
	struct outbox *outbox = datagram->socket->outbox;

	spin_lock_bh(&outbox->lock);
	datagram->error = datagram->error ?: report->error;
	datagram->decline = datagram->decline ?: report->decline;
	list_move(&datagram->report_link, &outbox->reports);
	spin_unlock_bh(&outbox->lock);
}

static int copy_reports(struct outbox *outbox,
			struct ktwheel_send_report __user *to, int room)
{
	struct ktwheel_send_report report;
	struct datagram *datagram;
	int count = 0;

	while (count < room && (datagram = take_report(outbox, &report))) {
		if (copy_to_user(&to[count], &report, sizeof(report))) {
			put_back(datagram, &report);
			return count ?: -EFAULT;
		}
		count++;
		cond_resched();
	}
	return count;
}

static u64 next_sending(struct outbox *outbox)
{
	u64 next = ktwheel_next_expiry(outbox->wheel);

	return next < SCHEDULE_END ? next + outbox->offset : KTWHEEL_NEVER;
}

int lease_renew(struct outbox *outbox,
		struct ktwheel_send_renew __user *argument)
{
	struct ktwheel_send_renew renew;
	int count;

	if (copy_from_user(&renew, argument, sizeof(renew)))
		return -EFAULT;
	if (renew.reserved)
		return -EINVAL;
	lease_extend(outbox);
	if (put_user(next_sending(outbox), &argument->next_ns))
		return -EFAULT;
	count = copy_reports(outbox, u64_to_user_ptr(renew.reports),
			     min(renew.room, KTWHEEL_SEND_MAX_DATAGRAMS));
	/* A report that joins others gives no notice, so those that are left need one now. */
	spin_lock_bh(&outbox->lock);
	if (!list_empty(&outbox->reports))
		ktwheel_file_notify(outbox->notify);
	spin_unlock_bh(&outbox->lock);
	return count;
}
