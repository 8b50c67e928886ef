// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>

#include "datagram.h"
#include "outbox.h"
#include "slots.h"
#include "socket.h"

struct outbox *outbox_create(void)
{
	struct send_user *user = send_user_get();
	struct outbox *outbox;

	if (IS_ERR(user))
		return ERR_CAST(user);
	outbox = send_user_alloc(user, sizeof(*outbox));
	if (IS_ERR(outbox)) {
		send_user_put(user);
		return outbox;
	}
	outbox->owner = get_pid(task_tgid(current));
	outbox->exec_id = current->self_exec_id;
	outbox->table = current->files;
	outbox->user = user;
	xa_init_flags(&outbox->pages, XA_FLAGS_ACCOUNT);
	mutex_init(&outbox->mutex);
	xa_init_flags(&outbox->sockets, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	xa_init_flags(&outbox->datagrams, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	spin_lock_init(&outbox->lock);
	INIT_LIST_HEAD(&outbox->paused);
	INIT_LIST_HEAD(&outbox->reports);
	return outbox;
}

static s64 namespace_offset(clockid_t clock)
{
	struct timespec64 offset = {};

	if (clock == CLOCK_MONOTONIC)
		timens_add_monotonic(&offset);
	else if (clock == CLOCK_BOOTTIME)
		timens_add_boottime(&offset);
	return timespec64_to_ns(&offset);
}

static size_t wheel_bytes(struct ktwheel *wheel)
{
	struct ktwheel_stats stats;

	ktwheel_get_stats(wheel, &stats);
	return stats.bytes;
}

int outbox_setup(struct outbox *outbox, const struct ktwheel_send_setup *setup)
{
	const struct ktwheel_config config = {
		.set = KTWHEEL_SET_CLOCK | KTWHEEL_SET_TICK,
		.clock_id = setup->clock_id,
		.tick_ns = setup->tick_ns,
	};
	struct ktwheel *wheel;
	struct file *notify;
	int err;

	if (setup->reserved[0] || setup->reserved[1])
		return -EINVAL;
	if (outbox->wheel)
		return -EBUSY;
	notify = ktwheel_file_get(setup->wheel_fd);
	if (IS_ERR(notify))
		return PTR_ERR(notify);
	wheel = ktwheel_create_flags(&config, KTWHEEL_CREATE_ACCOUNTED);
	err = PTR_ERR_OR_ZERO(wheel) ?:
		      send_user_charge(outbox->user, wheel_bytes(wheel));
	if (err) {
		ktwheel_destroy(wheel);
		fput(notify);
		return err;
	}
	outbox->wheel = wheel;
	outbox->notify = notify;
	outbox->clock = setup->clock_id;
	outbox->offset = namespace_offset(setup->clock_id);
	return 0;
}

void outbox_end(struct outbox *outbox)
{
	struct outbox_socket *socket;
	struct datagram *datagram;
	unsigned long id;

	lockdep_assert_held(&outbox->mutex);
	outbox->ended = true;
	if (!outbox->wheel)
		return;
	send_user_uncharge(outbox->user, wheel_bytes(outbox->wheel));
	/* This stops all the timers at once, so they need no cancelling. */
	ktwheel_destroy(outbox->wheel);
	outbox->wheel = NULL;
	xa_for_each(&outbox->datagrams, id, datagram) {
		datagram_free(datagram);
		cond_resched();
	}
	xa_for_each(&outbox->sockets, id, socket) {
		socket_remove(outbox, id);
		cond_resched();
	}
	/* If the process lives on, it finds out at once that it must send for itself. */
	ktwheel_file_notify(outbox->notify);
	fput(outbox->notify);
}

void outbox_destroy(struct outbox *outbox)
{
	struct send_user *user = outbox->user;

	mutex_lock(&outbox->mutex);
	outbox_end(outbox);
	mutex_unlock(&outbox->mutex);
	slots_destroy(outbox);
	put_pid(outbox->owner);
	mutex_destroy(&outbox->mutex);
	send_user_free(user, outbox, sizeof(*outbox));
	send_user_put(user);
}
