// SPDX-License-Identifier: GPL-2.0-only
/* The ioctls of /dev/ktwheel_send, which ktwheel_send(4) describes. */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "datagram.h"
#include "ioctl.h"
#include "lease.h"
#include "outbox.h"
#include "socket.h"

/* Each argument that names a socket or a datagram begins with its id. */
union argument {
	u32 id;
	struct ktwheel_send_setup setup;
	struct ktwheel_send_socket socket;
	struct ktwheel_send_datagram datagram;
	struct ktwheel_send_content content;
	struct ktwheel_send_arm arm;
};

static bool is_known(unsigned int command)
{
	switch (command) {
	case KTWHEEL_SEND_IOC_SETUP:
	case KTWHEEL_SEND_IOC_ADD_SOCKET:
	case KTWHEEL_SEND_IOC_REMOVE_SOCKET:
	case KTWHEEL_SEND_IOC_ADD:
	case KTWHEEL_SEND_IOC_SET:
	case KTWHEEL_SEND_IOC_ARM:
	case KTWHEEL_SEND_IOC_STOP:
	case KTWHEEL_SEND_IOC_REMOVE:
	case KTWHEEL_SEND_IOC_RENEW:
		return true;
	}
	return false;
}

static int call_on_datagram(struct outbox *outbox, unsigned int command,
			    const union argument *in)
{
	struct datagram *datagram = xa_load(&outbox->datagrams, in->id);

	if (!datagram)
		return -ENOENT;
	if (command == KTWHEEL_SEND_IOC_SET)
		return datagram_set(datagram, &in->content);
	if (command == KTWHEEL_SEND_IOC_ARM)
		return datagram_arm(datagram, &in->arm);
	if (command == KTWHEEL_SEND_IOC_STOP)
		datagram_stop(datagram);
	else
		datagram_remove(datagram);
	return 0;
}

static int call(struct outbox *outbox, unsigned int command, void __user *user)
{
	union argument in;

	if (outbox->ended)
		return -ESHUTDOWN;
	if (!outbox->wheel && command != KTWHEEL_SEND_IOC_SETUP)
		return -ENXIO;
	if (command == KTWHEEL_SEND_IOC_RENEW)
		return lease_renew(outbox, user);
	if (copy_from_user(&in, user,
			   min_t(size_t, _IOC_SIZE(command), sizeof(in))))
		return -EFAULT;
	switch (command) {
	case KTWHEEL_SEND_IOC_SETUP:
		return outbox_setup(outbox, &in.setup);
	case KTWHEEL_SEND_IOC_ADD_SOCKET:
		return socket_add(outbox, &in.socket);
	case KTWHEEL_SEND_IOC_REMOVE_SOCKET:
		return socket_remove(outbox, in.id);
	case KTWHEEL_SEND_IOC_ADD:
		return datagram_add(outbox, &in.datagram);
	}
	return call_on_datagram(outbox, command, &in);
}

long send_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct outbox *outbox = file->private_data;
	int result;

	if (!is_known(command))
		return -ENOTTY;
	/* Permissions are the caller's, and the datagrams end with the owner. */
	if (task_tgid(current) != outbox->owner ||
	    current->self_exec_id != outbox->exec_id)
		return -EPERM;
	if (mutex_lock_killable(&outbox->mutex))
		return -EINTR;
	result = call(outbox, command, (void __user *)arg);
	mutex_unlock(&outbox->mutex);
	return result;
}
