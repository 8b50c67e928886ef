// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests to /dev/ktwheel_replay, from a 32-bit program.
 * Groups: machine
 */
#include "device.h"
#include "replay/request.h"

FIXTURE(replay)
{
	int fd;
	struct ktwheel_replay_event events[3];
	struct ktwheel_replay_request request;
};

FIXTURE_SETUP(replay)
{
	const struct ktwheel_replay_event events[] = {
		{ .timer = 0, .deadline_ns = HOUR },
		{ .timer = 1, .deadline_ns = MS },
		{ .timer = 0, .flags = KTWHEEL_REPLAY_CANCEL },
	};

	memcpy(self->events, events, sizeof(events));
	self->request = (struct ktwheel_replay_request){
		.events = (uintptr_t)self->events,
		.event_count = 3,
		.timer_count = 2,
		.system = "ktwheel",
	};
	ASSERT_EQ(0, system("modprobe ktwheel_replay"));
	ASSERT_EQ(0, pin_to_cpu(0));
	self->fd = open(KTWHEEL_REPLAY_FILE, O_RDWR);
	ASSERT_LE(0, self->fd);
}

FIXTURE_TEARDOWN(replay)
{
	close(self->fd);
	EXPECT_EQ(0, system("rmmod ktwheel_replay"));
}

static long run(int fd, struct ktwheel_replay_request request)
{
	return result(ioctl(fd, KTWHEEL_REPLAY_RUN, &request));
}

TEST_F(replay, the_three_systems_are_listed)
{
	struct ktwheel_replay_list list;

	ASSERT_EQ(0, ioctl(self->fd, KTWHEEL_REPLAY_LIST, &list));
	EXPECT_STREQ("ktwheel", list.systems[0].name);
	EXPECT_STREQ("hrtimer", list.systems[1].name);
	EXPECT_STREQ("timer_list", list.systems[2].name);
	EXPECT_NE(0, list.systems[2].own_tick_ns);
	EXPECT_STREQ("", list.systems[3].name);
}

TEST_F(replay, results_come_back_in_their_fields)
{
	ASSERT_EQ(0, ioctl(self->fd, KTWHEEL_REPLAY_RUN, &self->request));
	EXPECT_EQ(KTWHEEL_REPLAY_NOT_EXPIRED, self->events[0].lateness_ns);
	EXPECT_LE(0, self->events[1].lateness_ns);
	EXPECT_LE(MS, self->request.duration_ns);
	EXPECT_EQ(128, self->request.slots);
	EXPECT_EQ(0, self->request.lost + self->request.stray);
}

/* The deadlines differ, so that the interrupt falls on every part of the loop that waits for it. */
TEST_F(replay, the_last_expiry_is_part_of_the_replay)
{
	struct ktwheel_replay_event *last = &self->events[1];

	for (int i = 0; i < 300; i++) {
		struct ktwheel_replay_request request = self->request;

		strcpy(request.system, "hrtimer");
		last->deadline_ns = MS / 2 + 7 * i;
		ASSERT_EQ(0, ioctl(self->fd, KTWHEEL_REPLAY_RUN, &request));
		ASSERT_LE(0, last->lateness_ns);
		ASSERT_LE(last->deadline_ns + last->lateness_ns,
			  request.duration_ns);
	}
}

TEST_F(replay, a_bad_request_is_refused)
{
	struct ktwheel_replay_request bad = self->request;

	bad.timer_count = 1;
	EXPECT_EQ(-EINVAL, run(self->fd, bad));
	bad = self->request;
	bad.event_count = KTWHEEL_REPLAY_MAX_EVENTS + 1;
	EXPECT_EQ(-EINVAL, run(self->fd, bad));
	bad = self->request;
	bad.events = 0;
	EXPECT_EQ(-EFAULT, run(self->fd, bad));
	bad = self->request;
	strcpy(bad.system, "absent");
	EXPECT_EQ(-ENODEV, run(self->fd, bad));
	memset(bad.system, 'x', sizeof(bad.system));
	EXPECT_EQ(-EINVAL, run(self->fd, bad));
	self->events[1].time_ns = 1;
	EXPECT_EQ(-EINVAL, run(self->fd, self->request));
}

TEST_HARNESS_MAIN
