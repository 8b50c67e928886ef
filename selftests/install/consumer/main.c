// SPDX-License-Identifier: GPL-2.0-only
/* Prints the library's version when a timer fires. */
#include <ktwheel.h>
#include <stdio.h>

static void expired(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		    void *data)
{
	puts(ktw_version());
}

int main(void)
{
	struct ktw_timer timer;
	struct ktw *wheel;

	if (ktw_open(&wheel, NULL) ||
	    ktw_timer_init(&timer, wheel, 0, expired, NULL) ||
	    ktw_arm_in(&timer, KTW_MSEC) || ktw_wait(wheel, KTW_NEVER) != 1)
		return 1;
	ktw_close(wheel);
	return 0;
}
