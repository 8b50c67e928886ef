// SPDX-License-Identifier: MIT
/* A wheel in an epoll loop: watch its descriptor, and dispatch after each wait. */
#include <errno.h>
#include <sys/epoll.h>

#include "session.h"

int main(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int loop = epoll_create1(EPOLL_CLOEXEC);
	struct session session;

	session_open(&session);
	if (epoll_ctl(loop, EPOLL_CTL_ADD, ktw_fd(session.wheel), &event))
		err(1, "epoll_ctl");

	while (!session.over) {
		if (epoll_wait(loop, &event, 1, -1) < 0 && errno != EINTR)
			err(1, "epoll_wait");
		/*
		 * Dispatch on every turn, whatever ended the wait: a timer that runs
		 * now needs no wake-up of its own. The limit leaves time for sockets.
		 * If timers are left over, the descriptor stays readable.
		 */
		MUST(ktw_dispatch(session.wheel, 64));
	}
	close(loop);
	session_close(&session);
	return 0;
}
