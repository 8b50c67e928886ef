// SPDX-License-Identifier: MIT
/*
 * A wheel for each thread, with connections that move between the threads.
 *
 * A thread uses only its own wheel, so timers need no lock. To move a connection,
 * its thread detaches the timer in hand_over() and sends the connection down a
 * pipe. The next thread attaches the timer to its own wheel in take_over().
 *
 * A real server moves a connection now and then, to balance its load. This one
 * does so after every request, while the timer for the reply is pending.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <ktwheel.h>

#include "example.h"

#define WORKERS 4
#define CONNECTIONS 32
#define ROUNDS 10
#define REPLY_DELAY_NS (2 * KTW_MSEC)

static struct worker {
	pthread_t thread;
	struct ktw *wheel;
	int loop;
	/* A pipe, which carries pointers to the connections that are arriving. */
	int inbox[2];
	uint8_t number;
} workers[WORKERS];

struct connection {
	struct ktw_timer reply_timer;
	int fd;
	bool has_moved;
};

static _Thread_local struct worker *self;

/* The reply is the number of the thread that the timer fired on. */
static void reply(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		  void *data)
{
	const struct connection *connection = data;

	EXPECT(ktw_now(self->wheel) >= expiry->deadline_ns);
	EXPECT(write(connection->fd, &self->number, 1) == 1);
}

static void watch(int fd, void *data)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = data };

	EXPECT(!epoll_ctl(self->loop, EPOLL_CTL_ADD, fd, &event));
}

/* From this call on, the connection belongs to the other thread. */
static void post(const struct worker *worker, struct connection *connection)
{
	EXPECT(write(worker->inbox[1], &connection, sizeof(connection)) > 0);
}

static void hand_over(struct connection *connection, const struct worker *next)
{
	EXPECT(!epoll_ctl(self->loop, EPOLL_CTL_DEL, connection->fd, NULL));
	MUST(ktw_timer_detach(&connection->reply_timer));
	connection->has_moved = true;
	post(next, connection);
}

/* Returns false once the inbox has been closed. */
static bool take_over(void)
{
	struct connection *connection;
	struct ktw_timer *timer;

	if (read(self->inbox[0], &connection, sizeof(connection)) <= 0)
		return false;
	timer = &connection->reply_timer;
	if (connection->has_moved)
		MUST(ktw_timer_attach(timer, self->wheel));
	else
		MUST(ktw_timer_init(timer, self->wheel, 0, reply, connection));
	watch(connection->fd, connection);
	return true;
}

static void on_readable(struct connection *connection)
{
	char request;

	if (read(connection->fd, &request, 1) <= 0) {
		ktw_timer_destroy(&connection->reply_timer);
		close(connection->fd);
		free(connection);
		return;
	}
	MUST(ktw_arm_in(&connection->reply_timer, REPLY_DELAY_NS));
	hand_over(connection, &workers[(self->number + 1) % WORKERS]);
}

static void *work(void *worker)
{
	struct epoll_event event;

	self = worker;
	self->loop = epoll_create1(EPOLL_CLOEXEC);
	MUST(ktw_open(&self->wheel, NULL));
	watch(ktw_fd(self->wheel), self->wheel);
	watch(self->inbox[0], self->inbox);

	for (;;) {
		if (epoll_wait(self->loop, &event, 1, -1) < 0) {
			EXPECT(errno == EINTR);
		} else if (event.data.ptr == self->inbox) {
			if (!take_over())
				break;
		} else if (event.data.ptr != self->wheel) {
			on_readable(event.data.ptr);
		}
		MUST(ktw_dispatch(self->wheel, 0));
	}
	close(self->loop);
	ktw_close(self->wheel);
	return NULL;
}

/* Returns the client's end of a new connection. */
static int connect_to(const struct worker *worker)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	int fds[2];

	EXPECT(connection && !socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	connection->fd = fds[0];
	post(worker, connection);
	return fds[1];
}

/* Each request must get one reply, from the thread that the connection went to. */
static void run_clients(void)
{
	int fds[CONNECTIONS], replies = 0;
	uint8_t sender;

	for (int i = 0; i < CONNECTIONS; i++)
		fds[i] = connect_to(&workers[i % WORKERS]);
	for (int round = 1; round <= ROUNDS; round++) {
		for (int i = 0; i < CONNECTIONS; i++)
			EXPECT(write(fds[i], "?", 1) == 1);
		for (int i = 0; i < CONNECTIONS; i++) {
			EXPECT(read(fds[i], &sender, 1) == 1);
			EXPECT(sender == (i + round) % WORKERS);
			replies++;
		}
	}
	for (int i = 0; i < CONNECTIONS; i++) {
		shutdown(fds[i], SHUT_WR);
		EXPECT(read(fds[i], &sender, 1) == 0);
		close(fds[i]);
	}
	printf("%d timers fired once each, after moving to another thread\n",
	       replies);
}

int main(void)
{
	alarm(60); /* a lost timer must not hang the example */
	for (int i = 0; i < WORKERS; i++) {
		workers[i].number = i;
		EXPECT(!pipe(workers[i].inbox));
		MUST(-pthread_create(&workers[i].thread, NULL, work,
				     &workers[i]));
	}
	run_clients();
	for (int i = 0; i < WORKERS; i++) {
		close(workers[i].inbox[1]);
		pthread_join(workers[i].thread, NULL);
	}
	return 0;
}
