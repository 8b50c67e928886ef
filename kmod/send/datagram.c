// SPDX-License-Identifier: GPL-2.0-only
#include <linux/uaccess.h>

#include "datagram.h"
#include "expire.h"
#include "lease.h"
#include "trace.h"
#include "slots.h"

int datagram_add(struct outbox *outbox,
		 const struct ktwheel_send_datagram *request)
{
	struct outbox_socket *socket =
		xa_load(&outbox->sockets, request->socket);
	struct datagram *datagram;
	int err;

	if (request->flags & ~KTWHEEL_ARM_EXACT)
		return -EINVAL;
	if (!socket)
		return -ENOENT;
	datagram = send_user_alloc(outbox->user, sizeof(*datagram));
	if (IS_ERR(datagram))
		return PTR_ERR(datagram);
	err = xa_alloc(&outbox->datagrams, &datagram->id, datagram,
		       XA_LIMIT(0, KTWHEEL_SEND_MAX_DATAGRAMS - 1), SEND_GFP);
	if (err)
		goto free;
	datagram->slot = slots_take(outbox, datagram->id);
	err = PTR_ERR_OR_ZERO(datagram->slot);
	if (err)
		goto erase;
	ktwheel_timer_init(&datagram->timer, outbox->wheel, request->flags,
			   expire_callback);
	datagram->socket = socket;
	datagram->cookie = request->cookie;
	INIT_LIST_HEAD(&datagram->pause_link);
	INIT_LIST_HEAD(&datagram->report_link);
	INIT_LIST_HEAD(&datagram->socket_link);
	socket->datagrams++;
	spin_lock_bh(&outbox->lock);
	outbox->counters.datagrams++;
	spin_unlock_bh(&outbox->lock);
	return datagram->id;

erase:
	xa_erase(&outbox->datagrams, datagram->id);
free:
	send_user_free(outbox->user, datagram, sizeof(*datagram));
	return err == -EBUSY ? -ENOSPC : err;
}

static void free_message(struct outbox *outbox, const struct message *message)
{
	if (message)
		send_user_free(outbox->user, message,
			       struct_size(message, bytes, message->size));
}

static struct message *copy_message(struct outbox *outbox,
				    const struct ktwheel_send_content *content)
{
	struct message *message;
	int err;

	if (content->size > KTWHEEL_SEND_MAX_BYTES)
		return ERR_PTR(-EMSGSIZE);
	message = send_user_alloc(outbox->user,
				  struct_size(message, bytes, content->size));
	if (IS_ERR(message))
		return message;
	message->size = content->size;
	err = message_set_address(message, content->to, content->to_size);
	if (!err &&
	    copy_from_user(message->bytes, u64_to_user_ptr(content->bytes),
			   content->size))
		err = -EFAULT;
	if (!err)
		return message;
	free_message(outbox, message);
	return ERR_PTR(err);
}

/* Returns why the module would not send @message for the caller, or 0. */
static int check(const struct outbox_socket *socket,
		 const struct message *message)
{
	if (send_user_over_share(socket->outbox->user, ktime_get_ns()))
		return KTWHEEL_SEND_CPU_SHARE;
	return packet_check(socket->sock, message);
}

/* Stops a datagram for a call that returns @decline. An error is still reported. */
static void decline_now(struct datagram *datagram, int decline)
{
	expire_end(datagram);
	datagram->socket->outbox->counters.declined++;
	trace_ktwheel_send_decline(datagram, decline);
}

int datagram_set(struct datagram *datagram,
		 const struct ktwheel_send_content *content)
{
	struct outbox_socket *socket = datagram->socket;
	struct outbox *outbox = socket->outbox;
	struct message *message = copy_message(outbox, content);
	int decline = 0;

	if (IS_ERR(message))
		return PTR_ERR(message);
	/* Arming has its own check. */
	if (!datagram_is_idle(datagram))
		decline = check(socket, message);
	spin_lock_bh(&outbox->lock);
	swap(datagram->message, message);
	if (decline)
		decline_now(datagram, decline);
	spin_unlock_bh(&outbox->lock);
	free_message(outbox, message);
	return decline;
}

int datagram_arm(struct datagram *datagram, const struct ktwheel_send_arm *arm)
{
	struct outbox_socket *socket = datagram->socket;
	struct outbox *outbox = socket->outbox;
	u64 deadline = min(arm->deadline_ns, SCHEDULE_END);
	int decline;

	if (arm->reserved || arm->longest_ns < arm->shortest_ns ||
	    (arm->longest_ns && !arm->shortest_ns))
		return -EINVAL;
	if (!datagram->message)
		return -ENODATA;
	decline = check(socket, datagram->message);
	lease_extend(outbox);
	list_move_tail(&datagram->socket_link, &socket->armed);

	spin_lock_bh(&outbox->lock);
	datagram->decline = 0;
	datagram->reported_at = 0;
	datagram->refusals = socket->refusals;
	datagram->period.shortest = min(arm->shortest_ns, SCHEDULE_END);
	datagram->period.longest = min(arm->longest_ns, SCHEDULE_END);
	WRITE_ONCE(datagram->slot->deadline_ns, deadline);
	if (decline)
		decline_now(datagram, decline);
	else
		expire_begin(datagram, deadline);
	spin_unlock_bh(&outbox->lock);
	return decline;
}

void datagram_stop(struct datagram *datagram)
{
	struct outbox *outbox = datagram->socket->outbox;

	spin_lock_bh(&outbox->lock);
	expire_end(datagram);
	list_del_init(&datagram->report_link);
	datagram->error = 0;
	datagram->decline = 0;
	spin_unlock_bh(&outbox->lock);
}

void datagram_free(struct datagram *datagram)
{
	struct outbox *outbox = datagram->socket->outbox;

	spin_lock_bh(&outbox->lock);
	list_del(&datagram->pause_link);
	list_del(&datagram->report_link);
	outbox->counters.datagrams--;
	spin_unlock_bh(&outbox->lock);
	list_del(&datagram->socket_link);
	datagram->socket->datagrams--;
	xa_erase(&outbox->datagrams, datagram->id);
	free_message(outbox, datagram->message);
	send_user_free(outbox->user, datagram, sizeof(*datagram));
}

void datagram_remove(struct datagram *datagram)
{
	ktwheel_shutdown(&datagram->timer);
	datagram_free(datagram);
}
