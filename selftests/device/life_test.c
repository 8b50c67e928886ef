// SPDX-License-Identifier: GPL-2.0-only
/* How a wheel is shared between processes, and how it ends. */
#include <sys/socket.h>
#include <sys/syscall.h>

#include "device.h"

#define MILLION 1000000

static void check_released(CHECKS, int fd, const struct ktwheel_info *before)
{
	struct ktwheel_info after = info_of(fd);

	EXPECT_EQ(before->user_wheels, after.user_wheels);
	EXPECT_EQ(before->user_bytes, after.user_bytes);
}

/* A million periodic timers. Those that have been read are about to fire again. */
static int open_busy_wheel(void)
{
	struct ktwheel_op model = { .period_ns = 20 * MS };
	static struct ktwheel_record records[10000];
	int fd = open_wheel(0), err = arm_many(fd, 0, MILLION, model, 2 * US);

	return err || read(fd, records, sizeof(records)) <= 0 ? -1 : fd;
}

TEST_F(wheel, close_frees_a_million_firing_timers)
{
	struct ktwheel_info before = info_of(self->fd);
	int fd = open_busy_wheel();

	ASSERT_GE(fd, 0);
	EXPECT_EQ(MILLION, stats_of(fd).live);
	EXPECT_GT(stats_of(fd).ready, 0);
	close(fd);
	check_released(_metadata, self->fd, &before);
}

static void *read_for_ever(void *fd)
{
	static struct ktwheel_record records[4096];

	while (read((long)fd, records, sizeof(records)) > 0)
		;
	abort();
}

TEST_F(wheel, killing_a_reader_frees_a_million_firing_timers)
{
	struct ktwheel_info before = info_of(self->fd);
	pid_t child = fork();

	if (!child) {
		pthread_t reader;

		pthread_create(&reader, NULL, read_for_ever,
			       (void *)(long)open_busy_wheel());
		sleep_ns(50 * MS);
		raise(SIGKILL);
	}
	EXPECT_EQ(-SIGKILL, reap(child));
	check_released(_metadata, self->fd, &before);
}

TEST_F(wheel, exit_frees_a_million_armed_timers)
{
	struct ktwheel_op model = { .deadline_ns = now_ns() + HOUR };
	struct ktwheel_info before = info_of(self->fd);
	pid_t child = fork();

	if (!child)
		_exit(!!arm_many(open_wheel(0), 0, MILLION, model, 0));
	EXPECT_EQ(0, reap(child));
	check_released(_metadata, self->fd, &before);
}

TEST_F(wheel, fork_shares_the_wheel)
{
	pid_t child = fork();

	if (!child)
		_exit(arm_in(self->fd, 6, MS));
	EXPECT_EQ(6, read_one(self->fd).id);
	EXPECT_EQ(0, reap(child));
}

TEST_F(wheel, timers_survive_exec)
{
	pid_t child;

	ASSERT_EQ(0, arm_in(self->fd, 0, 20 * MS));
	child = fork();
	if (!child) {
		dup2(self->fd, 0);
		execlp("dd", "dd", "bs=40", "count=1", "of=/dev/null",
		       "status=none", NULL);
		_exit(127);
	}
	EXPECT_EQ(0, reap(child));
	EXPECT_EQ(1, stats_of(self->fd).expiries);
	EXPECT_EQ(0, stats_of(self->fd).live);
}

TEST_F(wheel, passed_descriptor_outlives_its_opener)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8)));
	struct iovec byte = { &(char){ 0 }, 1 };
	struct msghdr message = {
		.msg_iov = &byte,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int sockets[2], fd;
	pid_t child;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));
	child = fork();
	if (!child) {
		fd = open_wheel(0);
		*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET,
					    SCM_RIGHTS };
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
		_exit(arm_in(fd, 11, 20 * MS) ||
		      sendmsg(sockets[1], &message, 0) != 1);
	}
	ASSERT_EQ(0, reap(child));
	ASSERT_EQ(1, recvmsg(sockets[0], &message, 0));
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	EXPECT_EQ(11, read_one(fd).id);
}

TEST_HARNESS_MAIN
