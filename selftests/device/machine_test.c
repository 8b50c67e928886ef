// SPDX-License-Identifier: GPL-2.0-only
/* Groups: machine */
/* CPU hotplug, and steps of the wall clock. */
#include "device.h"
#include "step.h"

#define CPU1 "/sys/devices/system/cpu/cpu1/online"

TEST_F(wheel, timers_fire_after_their_cpu_goes_away)
{
	struct ktwheel_op model = { .flags = KTWHEEL_ARM_RELATIVE };
	int round, i;

	for (round = 0; round < 3; round++) {
		ASSERT_EQ(0, pin_to_cpu(1));
		model.deadline_ns = round * 200 * MS;
		ASSERT_EQ(0, arm_many(self->fd, 0, 500, model, MS));
		ASSERT_EQ(0, write_text(CPU1, "0"));
		while (stats_of(self->fd).ready < 500)
			sleep_ns(20 * MS);
		ASSERT_EQ(0, write_text(CPU1, "1"));
		for (i = 0; i < 500; i++) {
			struct ktwheel_record record = read_one(self->fd);

			ASSERT_EQ(i, record.id);
			ASSERT_GE(record.fired_ns, record.deadline_ns);
		}
	}
}

TEST_F(wheel, steps_of_the_wall_clock_move_no_timer)
{
	uint64_t deadline = now_ns() + 50 * MS;

	ASSERT_EQ(0, arm_in(self->fd, 0, HOUR));
	ASSERT_EQ(0, step_clock(24 * HOUR));
	EXPECT_FALSE(readable(self->fd, 5));
	ASSERT_EQ(0, arm_at(self->fd, 1, deadline));
	ASSERT_EQ(0, step_clock(-24 * (int64_t)HOUR));
	EXPECT_EQ(1, read_one(self->fd).id);
	EXPECT_GE(now_ns(), deadline);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
