/* SPDX-License-Identifier: MIT */
/* Two non-blocking UDP sockets on loopback, connected to each other. */
#ifndef UDP_H
#define UDP_H

#include <arpa/inet.h>
#include <err.h>
#include <sys/socket.h>

static inline void udp_pair(int fds[2])
{
	struct sockaddr_in names[2];
	socklen_t size = sizeof(names[0]);

	for (int i = 0; i < 2; i++) {
		names[i] = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
		};
		fds[i] = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
		if (fds[i] < 0 ||
		    bind(fds[i], (struct sockaddr *)&names[i], size) ||
		    getsockname(fds[i], (struct sockaddr *)&names[i], &size))
			err(1, "cannot bind to loopback");
	}
	for (int i = 0; i < 2; i++)
		if (connect(fds[i], (struct sockaddr *)&names[!i], size))
			err(1, "cannot connect over loopback");
}

#endif /* UDP_H */
