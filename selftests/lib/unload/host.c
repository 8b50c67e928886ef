// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: host PLUG-IN. Loads, runs and unloads it again and again. With -DIN_CALLBACK,
 * it does so in a callback of a wheel of its own.
 */
#include <dlfcn.h>
#include <err.h>
#include <ktwheel.h>
#include <malloc.h>

#include "util.h"

#define WARM_UP 4

static size_t heap_bytes(void)
{
	return mallinfo2().uordblks;
}

static void load_and_unload(const char *path)
{
	int ended = 0, round;
	size_t before = 0;

	for (round = 0; round < WARM_UP + 10; round++) {
		void *plugin = dlopen(path, RTLD_NOW);
		int (*run)(int backend, int *callback_ended);
		pid_t child;

		if (!plugin)
			errx(1, "%s", dlerror());
		run = dlsym(plugin, "run");
		if (run(round % 2 ? KTW_BACKEND_TIMERFD : KTW_BACKEND_MANUAL,
			&ended) != 1)
			errx(1, "the plug-in was not loaded afresh");
		dlclose(plugin);
		if (__atomic_load_n(&ended, __ATOMIC_RELAXED) != round + 1)
			errx(1, "the plug-in was unloaded during its callback");
		child = fork();
		if (!child)
			_exit(0);
		if (reap(child))
			errx(1, "a child did not survive the unloading");
		if (round == WARM_UP)
			before = heap_bytes();
	}
	if (heap_bytes() > before + 16384)
		errx(1, "the heap has grown by %zu bytes",
		     heap_bytes() - before);
}

#ifdef IN_CALLBACK
static void in_callback(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *path)
{
	load_and_unload(path);
	exit(0);
}

int main(int argc, char **argv)
{
	const struct ktw_options options = { .flags = KTW_THREAD };
	struct ktw_timer timer;
	struct ktw *wheel;

	if (ktw_open(&wheel, &options) ||
	    ktw_timer_init(&timer, wheel, 0, in_callback, argv[1]) ||
	    ktw_arm_at(&timer, 0))
		errx(1, "cannot arm a timer");
	return pause();
}
#else
int main(int argc, char **argv)
{
	load_and_unload(argv[1]);
	return 0;
}
#endif
