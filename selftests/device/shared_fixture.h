/* SPDX-License-Identifier: GPL-2.0-only */
/* A fixture that opens a shared wheel, and short names for its parts. */
#ifndef SELFTESTS_SHARED_FIXTURE_H
#define SELFTESTS_SHARED_FIXTURE_H

#include "device.h"
#include "shared.h"

#define TIMERS 2048
#define NEVER KTWHEEL_NEVER

FIXTURE(shared)
{
	struct shared wheel;
};

FIXTURE_SETUP(shared)
{
	ASSERT_EQ(0, share(&self->wheel, open_wheel(0), TIMERS));
}

FIXTURE_TEARDOWN(shared)
{
}

#define WHEEL (&self->wheel)
#define FD (self->wheel.fd)
#define QUEUES (self->wheel.queues)
#define TIMER(id) (self->wheel.timers[id])

#endif /* SELFTESTS_SHARED_FIXTURE_H */
