// SPDX-License-Identifier: MIT
/* Opening and closing a sender. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../driver.h"
#include "datagram.h"
#include "outbox.h"

#define WHO_FLAGS (KTW_SEND_IN_PROCESS | KTW_SEND_IN_KERNEL)

/* What take_socket() makes, for the wheel's counter. */
#define SOCKET_CALLS 5

static bool options_valid(const struct ktw_sender_options *options)
{
	return !(options->flags & ~WHO_FLAGS) && options->flags != WHO_FLAGS &&
	       !options->reserved0 &&
	       all_zero(options->reserved, sizeof(options->reserved));
}

/* Returns the value of a socket's option, or a negative errno. */
static int socket_option(int fd, int name)
{
	socklen_t size = sizeof(int);
	int value;

	return getsockopt(fd, SOL_SOCKET, name, &value, &size) ? -errno : value;
}

static uint64_t inode_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !S_ISSOCK(status.st_mode) ? 0 :
								 status.st_ino;
}

/* With a descriptor of its own, the library never sends on a file that has taken over a number. */
static int take_socket(struct ktw_sender *sender, int fd)
{
	sender->family = socket_option(fd, SO_DOMAIN);
	if (sender->family < 0)
		return sender->family;
	if (sender->family != AF_INET && sender->family != AF_INET6)
		return -EAFNOSUPPORT;
	if (socket_option(fd, SO_TYPE) != SOCK_DGRAM)
		return -EPROTOTYPE;
	if (socket_option(fd, SO_PROTOCOL) != IPPROTO_UDP)
		return -EPROTONOSUPPORT;
	sender->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (sender->fd < 0)
		return -errno;
	sender->inode = inode_of(sender->fd);
	return 0;
}

static void free_sender(struct ktw_sender *sender)
{
	struct ktwheel_link *link = sender->datagrams.next;

	while (link != &sender->datagrams) {
		struct datagram *datagram = datagram_of_link(link);

		link = link->next;
		datagram_free(datagram);
	}
	ktw_timer_destroy(&sender->anchor);
	/* The program may have closed the descriptor. close() is a cancellation point. */
	if (sender->fd >= 0 && inode_of(sender->fd) == sender->inode)
		syscall(SYS_close, sender->fd);
	free(sender);
}

static void never_called(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *data)
{
}

/* Returns why the module is not to be asked, or 0. */
static enum ktw_send_reason reason_against_module(struct ktw *wheel,
						  struct ktw_sender *sender,
						  uint32_t flags)
{
	if (!wheel->shared.queues)
		return KTW_SEND_BACKEND;
	if (flags & KTW_SEND_IN_PROCESS)
		return KTW_SEND_CHOSEN;
	if (!(flags & KTW_SEND_IN_KERNEL) && driver_caller_outranks_softirqs())
		return KTW_SEND_REAL_TIME;
	/* A seccomp filter that forbids sending would not see the module do it. */
	wheel->syscalls++;
	if (!syscall(SYS_sendmmsg, sender->fd, NULL, 0, 0))
		return 0;
	sender->refusal = errno;
	return KTW_SEND_REFUSED;
}

static int lock_and_join(struct ktw_sender *sender, uint32_t flags)
{
	struct ktw *wheel;
	int err = timer_lock(timer_of(&sender->anchor), &wheel);

	if (err)
		return err;
	wheel->syscalls += SOCKET_CALLS;
	sender->random = wheel_now(wheel) ^ (uintptr_t)sender << 16;
	sender->reason = reason_against_module(wheel, sender, flags);
	if (!sender->reason)
		outbox_join_may_unlock(wheel, sender);
	wheel_unlock(wheel);
	return 0;
}

int ktw_sender_open(struct ktw_sender **sender, struct ktw *wheel, int socket,
		    const struct ktw_sender_options *options)
{
	static const struct ktw_sender_options defaults;
	struct ktw_sender *self;
	int err;

	if (!sender)
		return -EINVAL;
	*sender = NULL;
	options = options ?: &defaults;
	if (!wheel || !options_valid(options))
		return -EINVAL;
	self = calloc(1, sizeof(*self));
	if (!self)
		return -ENOMEM;
	ktwheel_list_init(&self->datagrams);
	self->fd = -1;
	self->stall = options->stall_ns ?: DEFAULT_STALL_NS;
	err = take_socket(self, socket);
	if (!err)
		err = ktw_timer_init(&self->anchor, wheel, 0, never_called,
				     NULL);
	if (!err)
		err = lock_and_join(self, options->flags);
	if (err)
		free_sender(self);
	else
		*sender = self;
	return err;
}

void ktw_sender_close(struct ktw_sender *sender)
{
	const struct timer *anchor;
	struct ktw *wheel;

	if (!sender)
		return;
	anchor = timer_of(&sender->anchor);
	if (!timer_lock(anchor, &wheel)) {
		sender->closing = true;
		/* The wheel may be closed while this waits for a callback. */
		while (timer_is_on(anchor, wheel) &&
		       !ktwheel_list_empty(&sender->datagrams))
			datagram_destroy_may_unlock(
				datagram_of_link(sender->datagrams.next)->timer);
		if (timer_is_on(anchor, wheel))
			outbox_leave(wheel, sender);
		wheel_unlock(wheel);
	}
	free_sender(sender);
}
