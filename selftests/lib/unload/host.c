// SPDX-License-Identifier: GPL-2.0-only
/* Usage: host PLUG-IN. Loads, runs and unloads it again and again. */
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

int main(int argc, char **argv)
{
	int ended = 0, round;
	size_t before = 0;

	for (round = 0; round < WARM_UP + 10; round++) {
		void *plugin = dlopen(argv[1], RTLD_NOW);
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
	return 0;
}
