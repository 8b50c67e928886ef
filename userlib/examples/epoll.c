// SPDX-License-Identifier: MIT
/* A wheel in an epoll loop: watch its descriptor, dispatch when it is ready. */
#include <errno.h>
#include <sys/epoll.h>

#include "session.h"

int main(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int loop = epoll_create1(EPOLL_CLOEXEC);
	struct session session;

	session_open(&session);
	event.data.ptr = session.wheel;
	if (epoll_ctl(loop, EPOLL_CTL_ADD, ktw_fd(session.wheel), &event))
		err(1, "epoll_ctl");

	while (!session.over) {
		int ready = epoll_wait(loop, &event, 1, -1);

		if (ready < 0 && errno != EINTR)
			err(1, "epoll_wait");
		/* A limit leaves time for sockets; the rest stay ready. */
		if (ready > 0)
			MUST(ktw_dispatch(event.data.ptr, 64));
	}
	close(loop);
	session_close(&session);
	return 0;
}
