// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/text.h"
#include "tracing.h"

#define TRACEFS "/sys/kernel/tracing/"
#define TRACEFS_IN_DEBUGFS "/sys/kernel/debug/tracing/"

static int switch_fd = -1, marker_fd = -1;

void tracing_prepare(void)
{
	switch_fd = open(TRACEFS "tracing_on", O_WRONLY | O_CLOEXEC);
	if (switch_fd >= 0) {
		marker_fd = open(TRACEFS "trace_marker", O_WRONLY | O_CLOEXEC);
		return;
	}
	if (errno == ENOENT)
		switch_fd = open(TRACEFS_IN_DEBUGFS "tracing_on",
				 O_WRONLY | O_CLOEXEC);
	if (switch_fd >= 0)
		marker_fd = open(TRACEFS_IN_DEBUGFS "trace_marker",
				 O_WRONLY | O_CLOEXEC);
	else
		fprintf(stderr,
			"ktwheel latency: --breaktrace will end the run but cannot stop tracing: %s; mount tracefs on %s and run as root\n",
			strerror(errno), TRACEFS);
}

bool tracing_stop(const char *method, uint64_t late_ns)
{
	if (marker_fd >= 0)
		dprintf(marker_fd,
			"ktwheel latency: %s woke %" PRIu64 " ns late\n",
			method, late_ns);
	return switch_fd >= 0 && write(switch_fd, "0", 1) == 1;
}
