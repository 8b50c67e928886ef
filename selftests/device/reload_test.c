// SPDX-License-Identifier: GPL-2.0-only
/* Groups: restart */
/* Loading and unloading. */
#include <sys/syscall.h>

#include "device.h"

TEST(module_survives_200_reloads)
{
	int module = open("/modules/ktwheel.ko", O_RDONLY), i;

	ASSERT_GE(module, 0);
	for (i = 0; i < 200; i++) {
		int fd = open_wheel(0);

		/* Leave an hrtimer about to fire. */
		ASSERT_EQ(0, arm_in(fd, i, i * 10 * US));
		close(fd);
		ASSERT_EQ(0, result(syscall(SYS_delete_module, "ktwheel", 0)));
		ASSERT_EQ(-ENOENT, open_wheel(0));
		ASSERT_EQ(0, result(syscall(SYS_finit_module, module, "", 0)));
	}
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
