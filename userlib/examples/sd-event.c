// SPDX-License-Identifier: MIT
/* A wheel in systemd's event loop: one I/O source serves all its timers. */
#include <systemd/sd-event.h>

#include "session.h"

static int on_readable(sd_event_source *source, int fd, uint32_t events,
		       void *data)
{
	struct session *session = data;

	MUST(ktw_dispatch(session->wheel, 0));
	if (session->over)
		return sd_event_exit(sd_event_source_get_event(source), 0);
	return 0;
}

int main(void)
{
	struct session session;
	sd_event *loop;

	MUST(sd_event_new(&loop));
	session_open(&session);
	MUST(sd_event_add_io(loop, NULL, ktw_fd(session.wheel), EPOLLIN,
			     on_readable, &session));

	MUST(sd_event_loop(loop));

	sd_event_unref(loop);
	session_close(&session);
	return 0;
}
