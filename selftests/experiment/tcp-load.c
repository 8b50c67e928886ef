// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: tcp-load CONNECTIONS MILLISECONDS
 *
 * Makes TCP traffic over loopback for the kernel's timers to be recorded. Each client
 * asks for a response of up to 16 KiB, waits up to 20 ms after it, and asks again. It
 * reconnects after about 20 responses. Every socket drops 1% of its packets.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define MAX_CONNECTIONS 400
#define MAX_RESPONSE 16384
#define MAX_FDS 1024
#define NOT_WAITING UINT64_MAX

/**
 * struct client - the asking end of a connection
 * @fd: its socket
 * @awaited: the bytes of the response that have yet to arrive
 * @ask_at: when it sends the next request, in milliseconds, or %NOT_WAITING
 */
struct client {
	int fd;
	ssize_t awaited;
	uint64_t ask_at;
};

static struct client clients[MAX_CONNECTIONS];
/* The client that each socket belongs to. A server's socket has none. */
static struct client *client_of[MAX_FDS];
static struct sockaddr_in address = { .sin_family = AF_INET };
static char buffer[MAX_RESPONSE];
static unsigned long responses;
static int epoll_fd;

static int check(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

/* A socket that is accepted inherits these options from the listener. */
static int lossy_socket(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_RANDOM),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, UINT32_MAX / 100, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	int fd = check(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0),
		       "socket");
	int on = 1, segment = 1460;

	check(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter,
			 sizeof(filter)),
	      "SO_ATTACH_FILTER");
	check(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)),
	      "SO_KEEPALIVE");
	check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)),
	      "TCP_NODELAY");
	check(setsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &segment,
			 sizeof(segment)),
	      "TCP_MAXSEG");
	return fd;
}

static void watch(int fd, struct client *client)
{
	struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

	if (fd >= MAX_FDS)
		errx(1, "too many sockets are open");
	client_of[fd] = client;
	check(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static void think(struct client *client)
{
	client->ask_at = now_ms() + random() % 21;
}

static void reconnect(struct client *client)
{
	if (client->fd)
		close(client->fd);
	client->fd = lossy_socket();
	if (connect(client->fd, (void *)&address, sizeof(address)) &&
	    errno != EINPROGRESS)
		err(1, "connect");
	watch(client->fd, client);
	think(client);
}

/* If the connection is not yet made, the client tries again later. */
static void ask(struct client *client)
{
	uint16_t length = 1 + random() % MAX_RESPONSE;

	client->awaited = length;
	client->ask_at = NOT_WAITING;
	if (send(client->fd, &length, sizeof(length), MSG_NOSIGNAL) < 0)
		think(client);
}

static void answer(int fd)
{
	uint16_t length;

	if (read(fd, &length, sizeof(length)) != sizeof(length) ||
	    send(fd, buffer, length, MSG_NOSIGNAL) != length)
		close(fd);
}

static void receive(struct client *client)
{
	ssize_t got = read(client->fd, buffer, sizeof(buffer));

	if (got <= 0) {
		reconnect(client);
		return;
	}
	client->awaited -= got;
	if (client->awaited)
		return;
	responses++;
	if (random() % 20)
		think(client);
	else
		reconnect(client);
}

int main(int argc, char **argv)
{
	int count = argc == 3 ? atoi(argv[1]) : 0, listener, ready, i;
	socklen_t size = sizeof(address);
	struct epoll_event events[64];
	uint64_t end, now;

	if (count < 1 || count > MAX_CONNECTIONS || atoi(argv[2]) < 1)
		errx(2,
		     "usage: tcp-load CONNECTIONS MILLISECONDS, with at most %d connections",
		     MAX_CONNECTIONS);
	end = now_ms() + atoi(argv[2]);
	epoll_fd = check(epoll_create1(0), "epoll_create1");
	listener = lossy_socket();
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	check(bind(listener, (void *)&address, size), "bind");
	check(getsockname(listener, (void *)&address, &size), "getsockname");
	check(listen(listener, MAX_CONNECTIONS), "listen");
	watch(listener, NULL);
	for (i = 0; i < count; i++)
		reconnect(&clients[i]);

	while ((now = now_ms()) < end) {
		for (i = 0; i < count; i++)
			if (clients[i].ask_at <= now)
				ask(&clients[i]);
		ready = check(epoll_wait(epoll_fd, events, 64, 1),
			      "epoll_wait");
		for (i = 0; i < ready; i++) {
			int fd = events[i].data.fd;

			if (fd == listener)
				watch(check(accept4(fd, NULL, NULL,
						    SOCK_NONBLOCK),
					    "accept"),
				      NULL);
			else if (client_of[fd])
				receive(client_of[fd]);
			else
				answer(fd);
		}
	}
	fprintf(stderr, "%lu responses on %d connections\n", responses, count);
	return !responses;
}
