// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "descriptor.h"
#include "system.h"

/*
 * A mark is a choice of signal for O_ASYNC, which none of these files supports. Files that
 * are opened in turn get different ones.
 */
static int new_mark(void)
{
	static unsigned int count;
	unsigned int turn = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);

	return SIGRTMAX - (int)(turn % 16);
}

/*
 * This is all that can be asked under a seccomp filter, which need not allow fcntl().
 * Regular files, pipes, sockets and terminals know the request, and the library's do not.
 */
static bool may_be_ours(int fd)
{
	int bytes;

	return ioctl(fd, FIONREAD, &bytes) && errno != EBADF;
}

int descriptor_take(struct descriptor *descriptor, int fd)
{
	int mark = new_mark();

	if (fd < 0)
		return -errno;
	if (system_is_sandboxed() || fcntl(fd, F_SETSIG, mark))
		mark = 0;
	descriptor->mark = mark;
	RACY_STORE(descriptor->fd, fd);
	return 0;
}

int descriptor_close(struct descriptor *descriptor)
{
	int fd = __atomic_exchange_n(&descriptor->fd, -1, __ATOMIC_RELAXED);
	bool ours;

	if (fd < 0)
		return -1;
	ours = descriptor->mark && !system_is_sandboxed() ?
		       fcntl(fd, F_GETSIG) == descriptor->mark :
		       may_be_ours(fd);
	if (!ours)
		return -1;
	syscall(SYS_close, fd);
	return fd;
}

int descriptor_open_event(struct descriptor *descriptor)
{
	return descriptor_take(descriptor,
			       eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

int descriptor_set_event(const struct descriptor *descriptor, bool readable)
{
	int fd = descriptor_fd(descriptor);
	uint64_t count = 1;
	long result;

	if (!may_be_ours(fd))
		return -EBADF;
	result = syscall(readable ? SYS_write : SYS_read, fd, &count,
			 sizeof(count));
	/* The program may have read the count itself. */
	return result < 0 && errno != EAGAIN ? -errno : 0;
}
