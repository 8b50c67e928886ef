// SPDX-License-Identifier: MIT
#include "backends/backend.h"
#include "driver.h"
#include "system.h"

static void *run_driver(void *arg)
{
	struct ktw *wheel = arg;

	wheel->backend->run_driver(wheel);
	return NULL;
}

int driver_start(struct ktw *wheel)
{
	int err;

	if (!wheel->backend->run_driver || wheel->fd < 0)
		return 0;
	err = system_start_thread(&wheel->driver, run_driver, wheel);
	wheel->has_driver = !err;
	return err;
}

void driver_stop(struct ktw *wheel)
{
	if (!wheel->has_driver || wheel->access == ACCESS_FORKED)
		return;
	wheel->backend->stop_driver(wheel);
	pthread_join(wheel->driver, NULL);
}
