// SPDX-License-Identifier: GPL-2.0-only
#include <linux/file.h>
#include <net/sock.h>

#include "socket.h"

static int check_is_udp(const struct socket *sock)
{
	int family = READ_ONCE(sock->sk->sk_family);

	if (family != AF_INET && family != AF_INET6)
		return -EAFNOSUPPORT;
	if (sock->type != SOCK_DGRAM)
		return -EPROTOTYPE;
	return sock->sk->sk_protocol == IPPROTO_UDP ? 0 : -EPROTONOSUPPORT;
}

int socket_add(struct outbox *outbox, const struct ktwheel_send_socket *request)
{
	struct outbox_socket *socket;
	struct socket *sock;
	int err;
	u32 id;

	if (!request->lease_ns || request->reserved)
		return -EINVAL;
	sock = sockfd_lookup(request->fd, &err);
	if (!sock)
		return err;
	err = sock->sk ? check_is_udp(sock) : -EAFNOSUPPORT;
	if (!err)
		err = send_user_add_socket(outbox->user);
	if (err)
		goto put;
	socket = send_user_alloc(outbox->user, sizeof(*socket));
	err = PTR_ERR_OR_ZERO(socket);
	if (err)
		goto uncount;
	socket->outbox = outbox;
	socket->sock = sock;
	socket->lease_ns = request->lease_ns;
	INIT_LIST_HEAD(&socket->armed);
	err = xa_alloc(&outbox->sockets, &id, socket, xa_limit_31b, SEND_GFP);
	if (err)
		goto free;
	spin_lock_bh(&outbox->lock);
	outbox->counters.sockets++;
	spin_unlock_bh(&outbox->lock);
	return id;

free:
	send_user_free(outbox->user, socket, sizeof(*socket));
uncount:
	send_user_remove_socket(outbox->user);
put:
	sockfd_put(sock);
	return err;
}

int socket_remove(struct outbox *outbox, u32 id)
{
	struct outbox_socket *socket = xa_load(&outbox->sockets, id);

	if (!socket)
		return -ENOENT;
	if (socket->datagrams)
		return -EBUSY;
	xa_erase(&outbox->sockets, id);
	spin_lock_bh(&outbox->lock);
	outbox->counters.sockets--;
	spin_unlock_bh(&outbox->lock);
	sockfd_put(socket->sock);
	send_user_free(outbox->user, socket, sizeof(*socket));
	send_user_remove_socket(outbox->user);
	return 0;
}
