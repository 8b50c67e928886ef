// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/socket.h>

#include "content.h"

/* The most that fits the length fields of IPv4 and IPv6. */
#define MAX_IPV4_BYTES 65507
#define MAX_IPV6_BYTES 65527

static bool is_ipv4(const struct content *content)
{
	return content->to.any.sa_family == AF_INET ||
	       IN6_IS_ADDR_V4MAPPED(&content->to.v6.sin6_addr);
}

static int set_address(struct content *content, int socket_family,
		       const struct sockaddr *to, socklen_t size)
{
	size_t least = sizeof(content->to.v4), most = least;

	if (size < sizeof(to->sa_family))
		return -EINVAL;
	if (to->sa_family == AF_INET6 && socket_family == AF_INET6) {
		least = offsetof(struct sockaddr_in6, sin6_scope_id);
		most = sizeof(content->to.v6);
	} else if (to->sa_family != AF_INET) {
		return -EAFNOSUPPORT;
	}
	if (size < least || size > sizeof(struct sockaddr_storage))
		return -EINVAL;
	content->to_size = size < most ? least : most;
	memcpy(&content->to, to, content->to_size);
	content->ipv4 = is_ipv4(content);
	/* Both families have the port in the same place. */
	return content->to.v4.sin_port ? 0 : -EINVAL;
}

/* A datagram that has been for the socket's peer before needs no system call. */
static int set_peer(struct content *content, const struct datagram *datagram)
{
	const struct content *old = datagram->content;
	struct content peer = { 0 };
	socklen_t size = sizeof(peer.to);

	if (old && !old->to_size) {
		content->ipv4 = old->ipv4;
		return 0;
	}
	datagram_wheel(datagram)->syscalls++;
	if (getpeername(datagram->sender->fd, &peer.to.any, &size))
		return errno == ENOTCONN ? -EDESTADDRREQ : -errno;
	content->ipv4 = is_ipv4(&peer);
	return 0;
}

int content_set(struct datagram *datagram, const void *bytes, size_t size,
		const struct sockaddr *to, socklen_t to_size)
{
	struct content header = { 0 }, *content;
	int err;

	if (size && !bytes)
		return -EFAULT;
	err = to ? set_address(&header, datagram->sender->family, to, to_size) :
		   set_peer(&header, datagram);
	if (err)
		return err;
	if (size > (header.ipv4 ? MAX_IPV4_BYTES : MAX_IPV6_BYTES))
		return -EMSGSIZE;
	content = datagram->content;
	if (!content || content->size != size)
		content = realloc(content, sizeof(*content) + size);
	if (!content)
		return -ENOMEM;
	*content = header;
	content->size = size;
	if (size)
		memcpy(content->bytes, bytes, size);
	datagram->content = content;
	return 0;
}
