/* SPDX-License-Identifier: MIT */
/* Just enough of an HTTP server on loopback for the libcurl example to talk to. */
#ifndef HTTP_H
#define HTTP_H

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "example.h"

struct http_server {
	int fd;
	uint16_t port;
};

/* Clients can connect from now on, but get no answer until http_start(). */
static void http_listen(struct http_server *server)
{
	struct sockaddr_in name = {
		.sin_family = AF_INET,
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	socklen_t size = sizeof(name);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&name, size) ||
	    getsockname(fd, (struct sockaddr *)&name, &size) ||
	    listen(fd, SOMAXCONN))
		err(1, "cannot listen on loopback");
	*server = (struct http_server){ fd, ntohs(name.sin_port) };
}

/* Answers "GET /N" with the body "page N". */
static void http_answer(int fd)
{
	FILE *request = fdopen(fd, "r");
	char line[256];
	int page;

	EXPECT(request && fscanf(request, "GET /%d", &page) == 1);
	while (fgets(line, sizeof(line), request) && strcmp(line, "\r\n"))
		;
	dprintf(fd, "HTTP/1.0 200 OK\r\n\r\npage %d", page);
	fclose(request);
}

static void *http_serve(void *data)
{
	const struct http_server *server = data;
	int fd;

	while ((fd = accept(server->fd, NULL, NULL)) >= 0)
		http_answer(fd);
	err(1, "accept");
}

/* Answers on a thread of its own, until the program ends. */
static void http_start(struct http_server *server)
{
	pthread_t thread;

	MUST(-pthread_create(&thread, NULL, http_serve, server));
	pthread_detach(thread);
}

#endif /* HTTP_H */
