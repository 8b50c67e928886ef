// SPDX-License-Identifier: GPL-2.0-only
/* Groups: module 32-bit */
/* /dev/ktwheel_send without the library: bad input, shared memory, reports and who may call. */
#include "harness.h"
#include "send.h"

static int fd, wheel_fd, udp, receiver;
static struct ktwheel_send_content content;
static struct ktwheel_send_slot *slot;

/* The socket and the datagram both have id 0. */
FIXTURE(outbox){};

FIXTURE_SETUP(outbox)
{
	fd = open(KTWHEEL_SEND_DEVICE, O_RDWR);
	wheel_fd = open_shared_wheel();
	udp = socket(AF_INET, SOCK_DGRAM, 0);
	receiver = open_receiver(&content);
	ASSERT_EQ(0, SEND_SETUP(fd, wheel_fd, CLOCK_MONOTONIC, 100 * US));
	ASSERT_EQ(0, SEND_ADD_SOCKET(fd, udp, .lease_ns = HOUR));
	ASSERT_EQ(0, SEND_ADD(fd, .cookie = 42));
	ASSERT_EQ(0, SEND_CALL(fd, SET, &content));
	slot = map_shared(fd, PAGE, 0);
	ASSERT_NE(NULL, slot);
}

FIXTURE_TEARDOWN(outbox)
{
	close(fd);
}

static bool arrives(void)
{
	char bytes[8];

	return readable(receiver, 30000) && recv(receiver, bytes, 8, 0) == 4;
}

TEST_F(outbox, setup_comes_first_and_once_and_needs_a_shared_wheel)
{
	int other = open(KTWHEEL_SEND_DEVICE, O_RDWR);

	EXPECT_EQ(-EBUSY, SEND_SETUP(fd, wheel_fd, CLOCK_MONOTONIC, MS));
	EXPECT_EQ(-ENXIO, SEND_ADD_SOCKET(other, udp, .lease_ns = 1));
	EXPECT_EQ(-EBADF, SEND_SETUP(other, -1, CLOCK_MONOTONIC, MS));
	EXPECT_EQ(-ENXIO, SEND_SETUP(other, udp, CLOCK_MONOTONIC, MS));
	EXPECT_EQ(-ENXIO,
		  SEND_SETUP(other, open_wheel(0), CLOCK_MONOTONIC, MS));
	EXPECT_EQ(-EINVAL, SEND_SETUP(other, wheel_fd, 99, MS));
	EXPECT_EQ(-EINVAL, SEND_SETUP(other, wheel_fd, CLOCK_MONOTONIC, 1));
	EXPECT_EQ(-EINVAL,
		  SEND_SETUP(other, wheel_fd, CLOCK_MONOTONIC, MS, { 0, 1 }));
	EXPECT_EQ(-EFAULT, SEND_CALL(other, SETUP, NULL));
	EXPECT_EQ(-ENOTTY, CALL(other, CANCEL_ALL, 0));
}

TEST_F(outbox, only_udp_sockets_are_taken)
{
	int netlink = socket(AF_NETLINK, SOCK_DGRAM, 0);

	EXPECT_EQ(-EBADF, SEND_ADD_SOCKET(fd, -1, 0, 1));
	EXPECT_EQ(-ENOTSOCK, SEND_ADD_SOCKET(fd, fd, 0, 1));
	EXPECT_EQ(-EAFNOSUPPORT, SEND_ADD_SOCKET(fd, netlink, 0, 1));
	EXPECT_EQ(-EPROTOTYPE,
		  SEND_ADD_SOCKET(fd, socket(AF_INET, SOCK_STREAM, 0), 0, 1));
	EXPECT_EQ(-EINVAL, SEND_ADD_SOCKET(fd, udp, 0, 0));
	EXPECT_EQ(-EINVAL, SEND_ADD_SOCKET(fd, udp, 1, 1));
	EXPECT_EQ(1, send_counter(fd, "sockets:"));
}

/* It has the same family and type as a UDP socket. */
TEST_F(outbox, ping_socket_is_refused)
{
	int ping;

	ASSERT_EQ(0, unshare(CLONE_NEWNET));
	ASSERT_EQ(0, write_text("/proc/sys/net/ipv4/ping_group_range", "0 0"));
	ping = socket(AF_INET, SOCK_DGRAM, IPPROTO_ICMP);
	EXPECT_EQ(-EPROTONOSUPPORT, SEND_ADD_SOCKET(fd, ping, 0, 1));
}

TEST_F(outbox, bad_calls_leave_a_datagram_as_it_was)
{
	struct ktwheel_send_content bad[7];
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		bad[i] = content;
	bad[0].id = 1;
	bad[1].size = KTWHEEL_SEND_MAX_BYTES + 1;
	bad[2].bytes = (uintptr_t)before_a_hole(3);
	bad[3].to_size = 15;
	bad[4].to_size = 29;
	bad[5].to[0] = bad[5].to[1] = 0;
	bad[6].to[2] = bad[6].to[3] = 0;
	ASSERT_EQ(0, SEND_ARM(fd, 0, 0, now_ns() + 100 * MS));
	EXPECT_EQ(-ENOENT, SEND_CALL(fd, SET, &bad[0]));
	EXPECT_EQ(-EMSGSIZE, SEND_CALL(fd, SET, &bad[1]));
	EXPECT_EQ(-EFAULT, SEND_CALL(fd, SET, &bad[2]));
	EXPECT_EQ(-EINVAL, SEND_CALL(fd, SET, &bad[3]));
	EXPECT_EQ(-EINVAL, SEND_CALL(fd, SET, &bad[4]));
	EXPECT_EQ(-EAFNOSUPPORT, SEND_CALL(fd, SET, &bad[5]));
	EXPECT_EQ(-EINVAL, SEND_CALL(fd, SET, &bad[6]));
	EXPECT_EQ(-EINVAL, SEND_ARM(fd, 0, 1, KTWHEEL_NEVER));
	EXPECT_EQ(-EINVAL, SEND_ARM(fd, 0, 0, KTWHEEL_NEVER, 2, 1));
	EXPECT_EQ(-EINVAL, SEND_ARM(fd, 0, 0, KTWHEEL_NEVER, 0, 1));
	EXPECT_EQ(-EINVAL, SEND_ADD(fd, .flags = 1));
	EXPECT_EQ(-ENOENT, SEND_ADD(fd, .socket = 1));
	EXPECT_EQ(-EBUSY, SEND_BY_ID(fd, REMOVE_SOCKET, 0));
	EXPECT_EQ(-ENOENT, SEND_BY_ID(fd, STOP, 1));
	EXPECT_EQ(1, SEND_ADD(fd, 0));
	EXPECT_EQ(-ENODATA, SEND_ARM(fd, 1));
	EXPECT_TRUE(arrives());
}

TEST_F(outbox, removing_gives_back_the_memory_and_the_socket)
{
	uint64_t before = send_counter(fd, "user_bytes:");
	struct ktwheel_send_content own;
	int bound = open_receiver(&own);

	ASSERT_EQ(1, SEND_ADD_SOCKET(fd, bound, .lease_ns = HOUR));
	close(bound);
	content.id = SEND_ADD(fd, .socket = 1);
	ASSERT_EQ(0, SEND_CALL(fd, SET, &content));
	ASSERT_EQ(0, SEND_ARM(fd, content.id, 0, 0, MS, MS));
	ASSERT_TRUE(arrives());
	EXPECT_GT(send_counter(fd, "user_bytes:"), before);
	EXPECT_EQ(-EADDRINUSE, result(bind(socket(AF_INET, SOCK_DGRAM, 0),
					   (void *)own.to, own.to_size)));
	ASSERT_EQ(0, SEND_BY_ID(fd, REMOVE, content.id));
	ASSERT_EQ(0, SEND_BY_ID(fd, REMOVE_SOCKET, 1));
	EXPECT_EQ(before, send_counter(fd, "user_bytes:"));
	EXPECT_EQ(0, bind(socket(AF_INET, SOCK_DGRAM, 0), (void *)own.to,
			  own.to_size));
}

TEST_F(outbox, report_wakes_the_wheel_and_survives_a_fault)
{
	struct ktwheel_send_report report;
	struct ktwheel_send_renew renew = { .room = 1 };
	struct ktwheel_queues *queues =
		map_shared(wheel_fd, sizeof(*queues), KTWHEEL_MAP_QUEUES);

	shutdown(udp, SHUT_WR);
	ASSERT_EQ(0, SEND_ARM(fd, 0));
	ASSERT_TRUE(readable(wheel_fd, 30000));
	EXPECT_EQ(1, queues->notices);
	EXPECT_EQ(-EFAULT, SEND_CALL(fd, RENEW, &renew));
	renew.reports = (uintptr_t)&report;
	ASSERT_EQ(1, SEND_CALL(fd, RENEW, &renew));
	EXPECT_EQ(42, report.cookie);
	EXPECT_EQ(-EPIPE, report.error);
	EXPECT_EQ(0, SEND_CALL(fd, RENEW, &renew));
	EXPECT_EQ(1, slot->failed);
	EXPECT_EQ(1, send_counter(fd, "failed:"));
	EXPECT_EQ(KTWHEEL_NEVER, slot->deadline_ns);
}

TEST_F(outbox, garbage_in_a_slot_only_moves_its_datagram)
{
	uint64_t seed = 1, end = now_ns() + 300 * MS;

	while (now_ns() < end) {
		uint64_t period = random_next(&seed) >> random_below(&seed, 64);
		int i;

		ASSERT_GE(SEND_ARM(fd, 0, 0, now_ns(), period / 2 + 1,
				   period ?: 1),
			  0);
		for (i = 0; i < 1000; i++)
			__atomic_store_n(&slot->deadline_ns,
					 random_next(&seed) >>
						 random_below(&seed, 64),
					 __ATOMIC_RELAXED);
	}
	ASSERT_EQ(0, SEND_BY_ID(fd, STOP, 0));
	sleep_ns(20 * MS);
	while (readable(receiver, 0))
		arrives();
	ASSERT_EQ(0, SEND_ARM(fd, 0));
	EXPECT_TRUE(arrives());
}

TEST_F(outbox, mapping_must_be_shared_and_within_the_slots)
{
	off_t end = KTWHEEL_SEND_MAX_DATAGRAMS * sizeof(*slot);

	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, end - PAGE));
}

TEST_F(outbox, another_process_can_neither_call_nor_end_it)
{
	pid_t child = fork();

	if (!child)
		_exit(SEND_ARM(fd, 0) != -EPERM || close(fd));
	EXPECT_EQ(0, reap(child));
	EXPECT_EQ(0, SEND_ARM(fd, 0));
	EXPECT_TRUE(arrives());
}

TEST_F(outbox, sending_ends_with_the_program_although_its_descriptor_stays_open)
{
	int ends[2], left = 10000;
	pid_t child;

	ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
	child = fork();
	if (!child) {
		fd = open(KTWHEEL_SEND_DEVICE, O_RDWR);
		if (SEND_SETUP(fd, wheel_fd, CLOCK_MONOTONIC, MS) ||
		    SEND_ADD_SOCKET(fd, udp, 0, HOUR) || SEND_ADD(fd, 0) ||
		    SEND_CALL(fd, SET, &content) ||
		    SEND_ARM(fd, 0, 0, 0, MS, MS) || !arrives())
			_exit(1);
		execl("/bin/sleep", "sleep", "100", NULL);
	}
	close(ends[1]);
	ASSERT_TRUE(readable(ends[0], 30000));
	/* The descriptors are closed a moment before the new program counts as running. */
	while (readable(receiver, 200) && --left)
		arrives();
	EXPECT_GT(left, 0);
	kill(child, SIGKILL);
	EXPECT_EQ(-SIGKILL, reap(child));
}

TEST_F(outbox, closing_any_descriptor_of_the_owner_ends_it)
{
	ASSERT_EQ(0, SEND_ARM(fd, 0, 0, 0, MS, MS));
	close(dup(fd));
	EXPECT_EQ(-ESHUTDOWN, SEND_ARM(fd, 0));
	EXPECT_EQ(0, send_counter(fd, "sockets:"));
	EXPECT_TRUE(readable(wheel_fd, 0));
}

TEST_HARNESS_MAIN
