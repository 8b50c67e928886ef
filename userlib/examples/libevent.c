// SPDX-License-Identifier: MIT
/* A wheel in a libevent loop: one persistent event serves all its timers. */
#include <event2/event.h>

#include "session.h"

static struct event_base *loop;

static void on_readable(evutil_socket_t fd, short events, void *data)
{
	struct session *session = data;

	MUST(ktw_dispatch(session->wheel, 0));
	if (session->over)
		event_base_loopbreak(loop);
}

int main(void)
{
	struct session session;
	struct event *watcher;

	loop = event_base_new();
	EXPECT(loop);
	session_open(&session);
	watcher = event_new(loop, ktw_fd(session.wheel), EV_READ | EV_PERSIST,
			    on_readable, &session);
	EXPECT(watcher && !event_add(watcher, NULL));

	EXPECT(!event_base_dispatch(loop));

	event_free(watcher);
	event_base_free(loop);
	session_close(&session);
	return 0;
}
