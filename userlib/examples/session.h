/* SPDX-License-Identifier: MIT */
/*
 * The job that epoll.c and libuv.c both run. A peer sends five keep-alives,
 * each of which postpones an idle time-out. Then it falls silent, and the
 * time-out ends the session. Nothing here depends on the loop.
 */
#ifndef SESSION_H
#define SESSION_H

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include <ktwheel.h>

#include "example.h"

#define KEEPALIVES 5
#define KEEPALIVE_NS (10 * KTW_MSEC)
#define IDLE_NS (30 * KTW_MSEC)

struct session {
	struct ktw *wheel;
	struct ktw_timer keepalive, idle;
	uint64_t start_ns, last_heard_ns, keepalives;
	bool over;
};

static void on_keepalive(struct ktw_timer *timer,
			 const struct ktw_expiry *expiry, void *data)
{
	struct session *session = data;
	uint64_t now = ktw_now(session->wheel);

	EXPECT(session->keepalives < KEEPALIVES);
	session->keepalives += expiry->count;
	EXPECT(now >= session->start_ns + session->keepalives * KEEPALIVE_NS);

	session->last_heard_ns = now;
	MUST(ktw_arm_at(&session->idle, now + IDLE_NS));
	if (session->keepalives >= KEEPALIVES)
		EXPECT(ktw_cancel(timer));
}

static void on_idle(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		    void *data)
{
	struct session *session = data;
	uint64_t now = ktw_now(session->wheel);

	EXPECT(session->keepalives && now >= session->last_heard_ns + IDLE_NS);
	printf("idle at %" PRIu64 " ms, after %" PRIu64 " keep-alives\n",
	       (now - session->start_ns) / KTW_MSEC, session->keepalives);
	session->over = true;
}

static void session_open(struct session *session)
{
	struct ktw *wheel;
	uint64_t now;

	alarm(60); /* a lost timer must not hang the example */
	MUST(ktw_open(&wheel, NULL));
	*session = (struct session){ .wheel = wheel };
	MUST(ktw_timer_init(&session->keepalive, wheel, 0, on_keepalive,
			    session));
	MUST(ktw_timer_init(&session->idle, wheel, 0, on_idle, session));

	now = ktw_now(wheel);
	session->start_ns = now;
	MUST(ktw_arm_every(&session->keepalive, now + KEEPALIVE_NS,
			   KEEPALIVE_NS));
	MUST(ktw_arm_at(&session->idle, now + IDLE_NS));
}

/* Take the wheel's descriptor out of the loop first. */
static void session_close(struct session *session)
{
	EXPECT(session->over);
	ktw_close(session->wheel);
}

#endif /* SESSION_H */
