// SPDX-License-Identifier: GPL-2.0-only
/* Groups: restart */
/* Loading and unloading. */
#include <sys/syscall.h>

#include "device.h"

static int load(const char *path)
{
	int module = open(path, O_RDONLY);
	int err = result(syscall(SYS_finit_module, module, "", 0));

	close(module);
	return err;
}

static int unload(const char *name)
{
	return result(syscall(SYS_delete_module, name, O_NONBLOCK));
}

/* The other module would keep this one loaded. */
FIXTURE(alone){};

FIXTURE_SETUP(alone)
{
	ASSERT_EQ(0, unload("ktwheel_send"));
}

FIXTURE_TEARDOWN(alone)
{
	ASSERT_EQ(0, load("/modules/ktwheel_send.ko"));
}

TEST_F(alone, module_survives_200_reloads)
{
	int i;

	for (i = 0; i < 200; i++) {
		int fd = open_wheel(0);

		/* Leave an hrtimer about to fire. */
		ASSERT_EQ(0, arm_in(fd, i, i * 10 * US));
		close(fd);
		ASSERT_EQ(0, unload("ktwheel"));
		ASSERT_EQ(-ENOENT, open_wheel(0));
		ASSERT_EQ(0, load("/modules/ktwheel.ko"));
	}
}

TEST_F(alone, unload_is_refused_for_a_descriptor_or_a_mapping)
{
	int fd = open_wheel(0);

	ASSERT_GE(fd, 0);
	EXPECT_EQ(-EWOULDBLOCK, unload("ktwheel"));
	ASSERT_EQ(0, CALL(fd, SHARE, 0));
	ASSERT_NE(NULL, map_shared(fd, PAGE, KTWHEEL_MAP_QUEUES));
	close(fd);
	EXPECT_EQ(-EWOULDBLOCK, unload("ktwheel"));
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
