// SPDX-License-Identifier: MIT
/* A wheel in a libuv loop: one uv_poll_t serves all its timers. */
#include <uv.h>

#include "session.h"

static void on_readable(uv_poll_t *watcher, int status, int events)
{
	struct session *session = watcher->data;

	MUST(status);
	MUST(ktw_dispatch(session->wheel, 0));
	if (session->over)
		uv_close((uv_handle_t *)watcher, NULL);
}

int main(void)
{
	struct session session;
	uv_poll_t watcher;
	uv_loop_t loop;

	MUST(uv_loop_init(&loop));
	session_open(&session);
	MUST(uv_poll_init(&loop, &watcher, ktw_fd(session.wheel)));
	watcher.data = &session;
	MUST(uv_poll_start(&watcher, UV_READABLE, on_readable));

	uv_run(&loop, UV_RUN_DEFAULT);

	MUST(uv_loop_close(&loop));
	session_close(&session);
	return 0;
}
