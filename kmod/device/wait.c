// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "shared.h"
#include "wait.h"

bool ktwheel_readable(struct ktwheel_device *dev)
{
	if (READ_ONCE(dev->queues))
		return ktwheel_drive_ringing(&dev->drive) ||
		       ktwheel_shared_unread(dev) ||
		       ktwheel_shared_backlog(dev);
	return READ_ONCE(ktwheel_device_wheel(dev)->stats.ready);
}

/* A call's first pass, which begins to apply what the process has queued. */
static u64 first_pass(struct ktwheel_device *dev)
{
	struct ktwheel_drive *drive = &dev->drive;
	u64 now = ktwheel_engine_read_clock(ktwheel_drive_engine(drive));

	if (dev->queues && READ_ONCE(dev->queues->arm_tail) != dev->arm_end)
		ktwheel_shared_begin_drain(dev, now);
	ktwheel_drive_pass_at(drive, now);
	return now;
}

int ktwheel_wait_drained(struct ktwheel_device *dev)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock)
{
	struct ktwheel_drive *drive = &dev->drive;

	first_pass(dev);
	while (ktwheel_drive_draining(drive)) {
		if (ktwheel_drive_relock(drive))
			return -EINTR;
		ktwheel_drive_pass(drive);
	}
	return 0;
}

int ktwheel_wait_caught_up(struct ktwheel_device *dev)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock)
{
	struct ktwheel_drive *drive = &dev->drive;
	u64 start = first_pass(dev);

	while (ktwheel_drive_behind(drive, start)) {
		if (ktwheel_drive_relock(drive))
			return -EINTR;
		start = min(start, ktwheel_drive_pass(drive));
	}
	return 0;
}

int ktwheel_wait_ready(struct ktwheel_device *dev,
		       struct ktwheel_timeout timeout, u64 *now)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock)
{
	struct ktwheel_drive *drive = &dev->drive;
	u64 start = first_pass(dev);

	*now = start;
	while (!ktwheel_readable(dev)) {
		if (*now < timeout.until) {
			if (signal_pending(current))
				return -ERESTARTSYS;
			if (ktwheel_drive_sleep(drive, &timeout, *now))
				return -EBADF;
		} else if (!ktwheel_drive_behind(drive,
						 max(timeout.until, start))) {
			return -EAGAIN;
		} else if (ktwheel_drive_relock(drive)) {
			return -EINTR;
		}
		*now = ktwheel_drive_pass(drive);
		/* If the clock has been set back, the wait may be far too long to spin. */
		timeout.spin &= *now >= start;
		start = min(start, *now);
	}
	return 0;
}

int ktwheel_wait_queued(struct ktwheel_device *dev,
			struct ktwheel_timeout timeout, u64 *now)
	__releases(&dev->drive.engine.lock) __acquires(&dev->drive.engine.lock)
{
	struct ktwheel_drive *drive = &dev->drive;
	int err = ktwheel_wait_ready(dev, timeout, now);

	/* A time-out may have left the wheel behind @now, which the caller relies on. */
	if (err && err != -EAGAIN)
		return err;
	while (ktwheel_shared_backlog(dev) ?
		       ktwheel_drive_draining(drive) :
		       ktwheel_drive_behind(drive, *now)) {
		if (ktwheel_drive_relock(drive))
			return -EINTR;
		*now = min(*now, ktwheel_drive_pass(drive));
	}
	return ktwheel_shared_backlog(dev);
}
