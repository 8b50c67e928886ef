/* SPDX-License-Identifier: GPL-2.0-only */
/* A fixture that opens /dev/ktwheel. Without the module it fails. */
#ifndef SELFTESTS_DEVICE_H
#define SELFTESTS_DEVICE_H

#include "calls.h"
#include "harness.h"

FIXTURE(wheel)
{
	int fd;
};

FIXTURE_SETUP(wheel)
{
	self->fd = open_wheel(0);
	ASSERT_GE(self->fd, 0);
}

FIXTURE_TEARDOWN(wheel)
{
	close(self->fd);
}

#endif /* SELFTESTS_DEVICE_H */
