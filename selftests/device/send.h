/* SPDX-License-Identifier: GPL-2.0-only */
/* Thin wrappers around /dev/ktwheel_send. */
#ifndef SELFTESTS_DEVICE_SEND_H
#define SELFTESTS_DEVICE_SEND_H

#include <arpa/inet.h>
#include <linux/ktwheel_send.h>

#include "calls.h"

#define SEND_CALL(fd, name, arg) result(ioctl(fd, KTWHEEL_SEND_IOC_##name, arg))
#define SEND_WITH(fd, name, type, ...) \
	SEND_CALL(fd, name, (&(struct ktwheel_send_##type){ __VA_ARGS__ }))
#define SEND_SETUP(fd, ...) SEND_WITH(fd, SETUP, setup, __VA_ARGS__)
#define SEND_ADD_SOCKET(fd, ...) SEND_WITH(fd, ADD_SOCKET, socket, __VA_ARGS__)
#define SEND_ADD(fd, ...) SEND_WITH(fd, ADD, datagram, __VA_ARGS__)
#define SEND_ARM(fd, ...) SEND_WITH(fd, ARM, arm, __VA_ARGS__)
#define SEND_BY_ID(fd, name, id) SEND_CALL(fd, name, &(uint32_t){ id })

static inline int open_shared_wheel(void)
{
	int fd = open_wheel(0);

	return fd < 0 ? fd : CALL(fd, SHARE, 0) ?: fd;
}

/* Returns a socket on loopback, and the content of a datagram for it. */
static inline int open_receiver(struct ktwheel_send_content *content)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(address);

	if (bind(fd, (void *)&address, size) ||
	    getsockname(fd, (void *)&address, &size))
		abort();
	*content = (struct ktwheel_send_content){ .size = 4,
						  .bytes = (uintptr_t) "beat",
						  .to_size = size };
	memcpy(content->to, &address, size);
	return fd;
}

/* One of the counters in a descriptor's fdinfo. */
static inline uint64_t send_counter(int fd, const char *name)
{
	char text[64];

	sprintf(text, "/proc/self/fdinfo/%d", fd);
	name = strstr(read_text(text), name);
	if (!name)
		abort();
	return strtoull(strchr(name, '\t'), NULL, 10);
}

#endif /* SELFTESTS_DEVICE_SEND_H */
