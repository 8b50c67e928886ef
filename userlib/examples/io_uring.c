// SPDX-License-Identifier: MIT
/*
 * A wheel in an io_uring loop: a server that answers each request after a delay.
 *
 * One multishot poll of the wheel's descriptor serves all the timers, where the
 * ring's own time-outs would each take a submission and a completion. Completions
 * arm timers, and the timers' callbacks queue submissions.
 */
#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <ktwheel.h>

#include "example.h"

/* A request is one byte, its number. The reply is the same byte. */
#define REQUESTS 200
#define DELAY_NS (10 * KTW_MSEC)
#define CALLBACKS_PER_TURN 16
#define RING_ENTRIES 256

enum operation {
	POLL_WHEEL,
	RECEIVE,
	SEND
};

static struct reply {
	struct ktw_timer timer;
	uint8_t number;
} replies[REQUESTS];

static struct io_uring ring;
static struct ktw *wheel;
static uint8_t received[REQUESTS];
static int server_fd;
static bool client_left;

static struct io_uring_sqe *next_entry(void)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(&ring);

	/* A turn of the loop queues far fewer than RING_ENTRIES. */
	EXPECT(entry);
	return entry;
}

static void queue_poll(void)
{
	struct io_uring_sqe *entry = next_entry();

	io_uring_prep_poll_multishot(entry, ktw_fd(wheel), POLLIN);
	entry->user_data = POLL_WHEEL;
}

static void queue_receive(void)
{
	struct io_uring_sqe *entry = next_entry();

	io_uring_prep_recv(entry, server_fd, received, sizeof(received), 0);
	entry->user_data = RECEIVE;
}

static void queue_reply(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *data)
{
	struct io_uring_sqe *entry = next_entry();
	struct reply *reply = data;

	EXPECT(ktw_now(wheel) >= expiry->deadline_ns);
	io_uring_prep_send(entry, server_fd, &reply->number, 1, 0);
	entry->user_data = SEND;
}

static void delay_replies(int count)
{
	uint64_t deadline_ns = ktw_now(wheel) + DELAY_NS;

	for (int i = 0; i < count; i++) {
		EXPECT(received[i] < REQUESTS);
		MUST(ktw_arm_at(&replies[received[i]].timer, deadline_ns));
	}
}

static void complete(const struct io_uring_cqe *completion)
{
	MUST(completion->res);
	switch (completion->user_data) {
	case POLL_WHEEL:
		/* The kernel may end a multishot poll at any time. */
		if (!(completion->flags & IORING_CQE_F_MORE))
			queue_poll();
		break;
	case RECEIVE:
		delay_replies(completion->res);
		client_left = !completion->res;
		if (!client_left)
			queue_receive();
		break;
	}
}

static void serve(void)
{
	struct io_uring_cqe *completion;

	queue_poll();
	queue_receive();
	while (!client_left) {
		int result = io_uring_submit_and_wait(&ring, 1);

		if (result != -EINTR)
			MUST(result);
		while (!io_uring_peek_cqe(&ring, &completion)) {
			complete(completion);
			io_uring_cqe_seen(&ring, completion);
		}
		/*
		 * A multishot poll reports changes only, as EPOLLET does. A limit
		 * is safe all the same: if timers are left over, the wheel makes
		 * the poll complete again.
		 */
		MUST(ktw_dispatch(wheel, CALLBACKS_PER_TURN));
	}
}

/* Sends every request at once, and expects one reply to each. */
static void *client(void *socket_fd)
{
	bool answered[REQUESTS] = { false };
	uint8_t requests[REQUESTS], number;
	int fd = *(int *)socket_fd;

	for (int i = 0; i < REQUESTS; i++)
		requests[i] = i;
	EXPECT(write(fd, requests, REQUESTS) == REQUESTS);
	for (int i = 0; i < REQUESTS; i++) {
		EXPECT(read(fd, &number, 1) == 1);
		EXPECT(number < REQUESTS && !answered[number]);
		answered[number] = true;
	}
	printf("%d requests answered once each\n", REQUESTS);
	close(fd);
	return NULL;
}

int main(void)
{
	pthread_t thread;
	int fds[2];

	alarm(60); /* a lost timer must not hang the example */
	EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	server_fd = fds[0];
	MUST(io_uring_queue_init(RING_ENTRIES, &ring, 0));
	MUST(ktw_open(&wheel, NULL));
	for (int i = 0; i < REQUESTS; i++) {
		replies[i].number = i;
		MUST(ktw_timer_init(&replies[i].timer, wheel, 0, queue_reply,
				    &replies[i]));
	}

	MUST(-pthread_create(&thread, NULL, client, &fds[1]));
	serve();
	pthread_join(thread, NULL);

	/* The poll holds the wheel's descriptor open, so end the ring first. */
	io_uring_queue_exit(&ring);
	ktw_close(wheel);
	return close(server_fd);
}
