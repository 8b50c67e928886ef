// SPDX-License-Identifier: MIT
/* /dev/ktwheel with no library: arm three timers, move one, cancel one. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ktwheel.h>

#include "example.h"

#define MSEC 1000000ULL

/* The program chooses the ids of its timers, which are small integers. */
enum {
	MOVED,
	CANCELLED,
	KEPT
};

static __u64 now(int wheel)
{
	struct ktwheel_info info;

	if (ioctl(wheel, KTWHEEL_IOC_INFO, &info))
		err(1, "KTWHEEL_IOC_INFO");
	return info.now_ns;
}

static void arm(int wheel, __u32 id, __u64 deadline_ns)
{
	struct ktwheel_op op = { .id = id, .deadline_ns = deadline_ns };

	/* Like a cancel, this returns 1 if the timer was pending. */
	if (ioctl(wheel, KTWHEEL_IOC_ARM, &op) < 0)
		err(1, "KTWHEEL_IOC_ARM");
}

static void await(int wheel, __u32 id, __u64 deadline_ns)
{
	struct ktwheel_record record;

	if (read(wheel, &record, sizeof(record)) < 0)
		err(1, "read");
	EXPECT(record.id == id && record.deadline_ns == deadline_ns);
	EXPECT(now(wheel) >= deadline_ns);
	printf("timer %u fired %llu us after its deadline\n", record.id,
	       (record.fired_ns - deadline_ns) / 1000);
}

int main(void)
{
	int wheel = open(KTWHEEL_DEVICE, O_RDWR | O_CLOEXEC);
	__u32 id = CANCELLED;
	__u64 start;

	if (wheel < 0)
		err(1, KTWHEEL_DEVICE);
	alarm(60); /* a lost timer must not hang the example */

	start = now(wheel);
	arm(wheel, MOVED, start + 10 * MSEC);
	arm(wheel, CANCELLED, start + 20 * MSEC);
	arm(wheel, KEPT, start + 30 * MSEC);

	/* The old deadlines give no record now, even if they have already passed. */
	arm(wheel, MOVED, start + 40 * MSEC);
	EXPECT(ioctl(wheel, KTWHEEL_IOC_CANCEL, &id) == 1);

	await(wheel, KEPT, start + 30 * MSEC);
	await(wheel, MOVED, start + 40 * MSEC);
	return close(wheel);
}
