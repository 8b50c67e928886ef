// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include <ktwheel.h>

#include "common/text.h"
#include "datagram.h"

#define TIME_OUT_MS 10000

static int connect_to_itself(int fd)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) ||
	    getsockname(fd, (struct sockaddr *)&address, &size) ||
	    connect(fd, (struct sockaddr *)&address, size))
		return -errno;
	return 0;
}

/* The wheel is never dispatched, so only the module can make the datagram arrive. */
static int send_once(int fd, struct ktw_datagram_info *info)
{
	struct ktw_options options = { .backend = KTW_BACKEND_KERNEL };
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	struct ktw_sender *sender = NULL;
	struct ktw_datagram datagram;
	struct ktw *wheel;
	int err = ktw_open(&wheel, &options);

	err = err ?: ktw_sender_open(&sender, wheel, fd, NULL);
	err = err ?: ktw_datagram_init(&datagram, sender, 0, NULL, NULL);
	err = err ?: ktw_datagram_set(&datagram, "", 1, NULL, 0);
	err = err ?: ktw_send_at(&datagram, 0);
	err = err ?: ktw_datagram_get_info(&datagram, info);
	if (!err && !info->reason && poll(&watched, 1, TIME_OUT_MS) != 1)
		err = -ETIME;
	ktw_sender_close(sender);
	ktw_close(wheel);
	return err;
}

static const char *advice_for(const struct ktw_datagram_info *info)
{
	if (info->reason == KTW_SEND_LIMIT)
		return "Raise max_user_mib or max_user_sockets in /sys/module/ktwheel_send/parameters.";
	if (info->reason != KTW_SEND_NO_MODULE)
		return NULL;
	if (access("/sys/module/ktwheel_send", F_OK))
		return "To have the kernel send them: sudo modprobe ktwheel_send";
	return "Give this user /dev/ktwheel_send, in the same way as /dev/ktwheel.";
}

struct datagram_verdict datagram_try(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0), err = connect_to_itself(fd);
	struct datagram_verdict verdict = { 0 };
	struct ktw_datagram_info info;

	err = err ?: send_once(fd, &info);
	close(fd);
	if (err) {
		verdict.reason = format("a trial on loopback failed: %s",
					strerror(-err));
		return verdict;
	}
	verdict.by_module = !info.reason;
	verdict.advice = advice_for(&info);
	verdict.reason =
		format("%s%s%s",
		       info.reason ? ktw_send_reason_text(info.reason) :
				     "one arrived on loopback",
		       info.refusal_errno ? ": " : "",
		       info.refusal_errno ? strerror(info.refusal_errno) : "");
	return verdict;
}
