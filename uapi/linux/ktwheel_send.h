/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/ktwheel_send; see ktwheel_send(4).
 *
 * Every structure has one layout for 32-bit and 64-bit programs. Times are nanoseconds on
 * the clock that was set up, as the caller's time namespace saw them then. A call fails
 * with EINVAL if a reserved field is not zero.
 */
#ifndef _UAPI_LINUX_KTWHEEL_SEND_H
#define _UAPI_LINUX_KTWHEEL_SEND_H

#include <linux/ktwheel.h>

#define KTWHEEL_SEND_DEVICE "/dev/ktwheel_send"

/* One open file can have this many datagrams, each of up to this many bytes. */
#define KTWHEEL_SEND_MAX_DATAGRAMS (1U << 22)
#define KTWHEEL_SEND_MAX_BYTES 9000

/* The size of a struct sockaddr_in6. */
#define KTWHEEL_SEND_ADDRESS_BYTES 28

/**
 * enum ktwheel_send_decline - why the module leaves a datagram to the process
 * @KTWHEEL_SEND_ACCEPTED: it does not
 * @KTWHEEL_SEND_TOO_LARGE: the datagram would have to be fragmented
 * @KTWHEEL_SEND_SOCKET_OPTION: the socket is corked or has lost its port, or it asks for IP
 *	options, segmentation or time stamps
 * @KTWHEEL_SEND_ROUTE: the route is through IPsec, or the address is one that the kernel
 *	interprets: it has a flow label, is "::", or is not of the socket's family
 * @KTWHEEL_SEND_CGROUP: a program of the socket's cgroup may rewrite the address
 * @KTWHEEL_SEND_REFUSED: a trial of sendmsg() has failed
 * @KTWHEEL_SEND_CPU_SHARE: the user has had more than their share of this CPU
 */
enum ktwheel_send_decline {
	KTWHEEL_SEND_ACCEPTED,
	KTWHEEL_SEND_TOO_LARGE,
	KTWHEEL_SEND_SOCKET_OPTION,
	KTWHEEL_SEND_ROUTE,
	KTWHEEL_SEND_CGROUP,
	KTWHEEL_SEND_REFUSED,
	KTWHEEL_SEND_CPU_SHARE,
};

/**
 * struct ktwheel_send_setup - prepare an open file
 * @wheel_fd: a shared wheel of /dev/ktwheel, which gets a notice when the module needs
 *	the process
 * @clock_id: the clock, as for a wheel
 * @tick_ns: how late a datagram that is not exact may be, as for a wheel
 * @reserved: zero
 */
struct ktwheel_send_setup {
	__s32 wheel_fd;
	__s32 clock_id;
	__aligned_u64 tick_ns;
	__aligned_u64 reserved[2];
};

/**
 * struct ktwheel_send_socket - let the module send from a socket
 * @fd: a UDP socket. The module keeps it open until it is removed.
 * @reserved: zero
 * @lease_ns: its datagrams pause when the last renewal is this long ago; not 0
 */
struct ktwheel_send_socket {
	__s32 fd;
	__u32 reserved;
	__aligned_u64 lease_ns;
};

/**
 * struct ktwheel_send_datagram - create a datagram
 * @socket: the id of its socket
 * @flags: 0, or %KTWHEEL_ARM_EXACT not to round its deadlines up to the tick
 * @cookie: any value, for its reports
 */
struct ktwheel_send_datagram {
	__u32 socket;
	__u32 flags;
	__aligned_u64 cookie;
};

/**
 * struct ktwheel_send_content - what a datagram is to be
 * @id: the datagram
 * @size: the number of bytes
 * @bytes: their address. They are copied.
 * @to_size: how much of @to is used, or 0 to send to the socket's peer
 * @to: a struct sockaddr_in or a struct sockaddr_in6
 */
struct ktwheel_send_content {
	__u32 id;
	__u32 size;
	__aligned_u64 bytes;
	__u32 to_size;
	__u8 to[KTWHEEL_SEND_ADDRESS_BYTES];
};

/**
 * struct ktwheel_send_arm - when a datagram is to be sent
 * @id: the datagram
 * @reserved: zero
 * @deadline_ns: the first time; one that has passed is due now
 * @shortest_ns: the least time between deadlines, or 0 to send it once
 * @longest_ns: the most. If it is more than @shortest_ns, each is drawn at random.
 */
struct ktwheel_send_arm {
	__u32 id;
	__u32 reserved;
	__aligned_u64 deadline_ns;
	__aligned_u64 shortest_ns;
	__aligned_u64 longest_ns;
};

/**
 * struct ktwheel_send_slot - a datagram in shared memory
 * @deadline_ns: when it is next sent, or %KTWHEEL_NEVER if it has ended. The process may
 *	postpone it by raising any other value with a compare-and-exchange.
 * @sent: how many times the module has sent it
 * @missed: how many of its periods the module has left out
 * @failed: how many times the module has failed to send it
 *
 * The slot of datagram n is at n times the size of this structure in the file.
 */
struct ktwheel_send_slot {
	__aligned_u64 deadline_ns;
	__aligned_u64 sent;
	__aligned_u64 missed;
	__aligned_u64 failed;
};

/**
 * struct ktwheel_send_report - what has happened to a datagram
 * @cookie: the value that it was created with
 * @error: 0, or the negative errno of a failure to send it
 * @decline: an &enum ktwheel_send_decline. Unless it is 0, the module has stopped the datagram
 *	without sending it for the deadline that is in its slot.
 */
struct ktwheel_send_report {
	__aligned_u64 cookie;
	__s32 error;
	__u32 decline;
};

/**
 * struct ktwheel_send_renew - renew the lease, and take reports
 * @reports: the address of an array of &struct ktwheel_send_report
 * @room: how many it can hold
 * @reserved: zero
 * @next_ns: out: nothing is sent before this time, which is %KTWHEEL_NEVER if no datagram is armed
 */
struct ktwheel_send_renew {
	__aligned_u64 reports;
	__u32 room;
	__u32 reserved;
	__aligned_u64 next_ns;
};

/*
 * On success ADD_SOCKET and ADD return an id, SET and ARM an enum ktwheel_send_decline, and RENEW
 * the number of reports. The others return 0. REMOVE_SOCKET, STOP and REMOVE take an id.
 */
#define KTWHEEL_SEND_IOC_SETUP \
	_IOW(KTWHEEL_IOC_MAGIC, 64, struct ktwheel_send_setup)
#define KTWHEEL_SEND_IOC_ADD_SOCKET \
	_IOW(KTWHEEL_IOC_MAGIC, 65, struct ktwheel_send_socket)
#define KTWHEEL_SEND_IOC_REMOVE_SOCKET _IOW(KTWHEEL_IOC_MAGIC, 66, __u32)
#define KTWHEEL_SEND_IOC_ADD \
	_IOW(KTWHEEL_IOC_MAGIC, 67, struct ktwheel_send_datagram)
#define KTWHEEL_SEND_IOC_SET \
	_IOW(KTWHEEL_IOC_MAGIC, 68, struct ktwheel_send_content)
#define KTWHEEL_SEND_IOC_ARM \
	_IOW(KTWHEEL_IOC_MAGIC, 69, struct ktwheel_send_arm)
#define KTWHEEL_SEND_IOC_STOP _IOW(KTWHEEL_IOC_MAGIC, 70, __u32)
#define KTWHEEL_SEND_IOC_REMOVE _IOW(KTWHEEL_IOC_MAGIC, 71, __u32)
#define KTWHEEL_SEND_IOC_RENEW \
	_IOWR(KTWHEEL_IOC_MAGIC, 72, struct ktwheel_send_renew)

#endif /* _UAPI_LINUX_KTWHEEL_SEND_H */
