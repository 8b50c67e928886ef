// SPDX-License-Identifier: GPL-2.0-only
/*
 * For LD_PRELOAD: a replay module, a clock and a /proc/interrupts whose figures are
 * known, so that the sums of "ktwheel replay --backend in-kernel" can be checked.
 *
 * In each millisecond, the machine takes one interrupt and 1 us from the replay.
 * The first request of each system is disturbed for another $MOCK_NOISE ns, and the very first
 * is interrupted by a signal.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>

#include <replay/request.h>

static const struct {
	const char *name;
	uint64_t calls_ns, interrupted_ns, interrupts, milliseconds;
	int64_t lateness_ns;
} systems[] = {
	{ "", 100, 0, 0, 10 },
	{ "ktwheel", 400, 600, 3, 10, 70 },
	{ "hrtimer", 700, 1200, 5, 20, 90 },
	{ "timer_list", 250, 150, 0, 30, -5 },
};

static uint64_t milliseconds;
static uint32_t interrupts = UINT32_MAX - 15;

int clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ 0, milliseconds * 1000000 };
	return 0;
}

int open(const char *path, int flags, ...)
{
	return openat(AT_FDCWD, "/dev/null", flags);
}

/* The caller's CPU has the second column. The trace comes from standard input. */
FILE *fopen(const char *path, const char *mode)
{
	FILE *file = tmpfile();

	fprintf(file, "  CPU9999  CPU%d\n", sched_getcpu());
	fprintf(file, "  0:  %u  7  IO-APIC  2-edge  timer\n", 3 * interrupts);
	fprintf(file, "LOC:  5  %u  Local timer interrupts\n", interrupts);
	fprintf(file, "ERR:  %u\n", interrupts);
	rewind(file);
	return file;
}

static int list_systems(struct ktwheel_replay_list *list)
{
	*list = (struct ktwheel_replay_list){
		{ { "ktwheel" }, { "hrtimer" }, { "timer_list", 4000000 } }
	};
	return 0;
}

/* Only arms whose deadline is a whole number of milliseconds expire. */
int ioctl(int fd, unsigned long command, ...)
{
	static unsigned int requests[4], signals;
	typeof(*systems) *system = systems;
	struct ktwheel_replay_request *request;
	struct ktwheel_replay_event *events;
	va_list arguments;

	va_start(arguments, command);
	request = va_arg(arguments, struct ktwheel_replay_request *);
	va_end(arguments);
	if ((uint32_t)command == KTWHEEL_REPLAY_LIST)
		return list_systems((void *)request);
	if (!signals++) {
		errno = EINTR;
		return -1;
	}
	events = (struct ktwheel_replay_event *)(uintptr_t)request->events;
	while (strcmp(system->name, request->system))
		system++;

	for (uint32_t i = 0; i < request->event_count; i++)
		events[i].lateness_ns = events[i].deadline_ns % 1000000 ?
						KTWHEEL_REPLAY_NOT_EXPIRED :
						system->lateness_ns;
	request->duration_ns = system->milliseconds * 1000000;
	request->calls_ns = system->calls_ns;
	request->interrupted_ns =
		system->interrupted_ns + system->milliseconds * 1000 +
		(requests[system - systems]++ ? 0 : atoi(getenv("MOCK_NOISE")));
	request->moves = request->tick_ns + request->hard;
	request->slots = system == &systems[1] ? 32 : 0;
	milliseconds += system->milliseconds;
	interrupts += system->interrupts + system->milliseconds;
	return 0;
}
