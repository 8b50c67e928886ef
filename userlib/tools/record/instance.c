// SPDX-License-Identifier: MIT
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tracefs.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text.h"
#include "instance.h"

#define PREFIX "ktwheel-record-"

/* How full a buffer is when it wakes the reader. */
#define WAKE_PERCENT "25"

static struct tracefs_instance *instance;
static struct cpu_buffers buffers;
static int free_on_close = -1;

static void configure(const char *file, const char *value)
{
	if (tracefs_instance_file_write(instance, file, value) < 0)
		die("cannot set the tracer's %s to %s: %s", file, value,
		    strerror(errno));
}

/* SIGKILL leaves an instance behind, though stopped and without its memory. */
static int remove_if_abandoned(const char *name, void *unused)
{
	struct tracefs_instance *abandoned;
	pid_t pid;

	if (strncmp(name, PREFIX, strlen(PREFIX)))
		return 0;
	pid = atoi(name + strlen(PREFIX));
	if (pid != getpid() && (!kill(pid, 0) || errno != ESRCH))
		return 0;
	/* The kernel refuses if it is open in another PID namespace. */
	abandoned = tracefs_instance_alloc(NULL, name);
	if (abandoned)
		tracefs_instance_destroy(abandoned);
	tracefs_instance_free(abandoned);
	return 0;
}

/* The C library may count only the CPUs that this process can run on. */
static void open_buffers(void)
{
	char *pattern =
		tracefs_instance_get_file(instance, "per_cpu/cpu[0-9]*");
	size_t capacity = 0;
	glob_t cpus;

	if (!pattern || glob(pattern, 0, NULL, &cpus))
		die("cannot list the tracer's CPUs");
	tracefs_put_tracing_file(pattern);
	for (size_t i = 0; i < cpus.gl_pathc; i++) {
		int cpu = atoi(strrchr(cpus.gl_pathv[i], '/') + strlen("/cpu"));
		char *file = format("per_cpu/cpu%d/trace_pipe_raw", cpu);
		int fd = tracefs_instance_file_open(instance, file,
						    O_RDONLY | O_NONBLOCK |
							    O_CLOEXEC);

		/* A CPU that is offline has no buffer. */
		if (fd < 0 && errno != ENOENT && errno != ENODEV)
			die("cannot open the tracer's %s: %s", file,
			    strerror(errno));
		free(file);
		if (fd < 0)
			continue;
		buffers.of = make_room(buffers.of, &capacity, buffers.count + 1,
				       sizeof(*buffers.of));
		buffers.of[buffers.count++] = (struct cpu_buffer){ cpu, fd };
	}
	globfree(&cpus);
}

const struct cpu_buffers *instance_create(uint64_t buffer_kib)
{
	char *name = format(PREFIX "%d", getpid());
	char *size = format("%" PRIu64, buffer_kib);

	tracefs_instances_walk(remove_if_abandoned, NULL);
	instance = tracefs_instance_create(name);
	if (!instance)
		die("cannot make a tracefs instance: %s%s", strerror(errno),
		    geteuid() ? "; run as root" : "");
	if (!tracefs_instance_is_new(instance))
		die("another process is using the tracefs instance %s", name);
	atexit(instance_remove);
	instance_switch(false);
	configure("options/disable_on_free", "1");
	free_on_close = tracefs_instance_file_open(instance, "free_buffer",
						   O_WRONLY | O_CLOEXEC);
	configure("trace_clock", "mono");
	configure("buffer_size_kb", size);
	configure("buffer_percent", WAKE_PERCENT);
	open_buffers();
	free(size);
	free(name);
	return &buffers;
}

void instance_enable(const char *group, const char *name)
{
	char *file = format("events/%s/%s/enable", group, name);

	configure(file, "1");
	free(file);
}

void instance_switch(bool on)
{
	configure("tracing_on", on ? "1" : "0");
}

uint64_t instance_lost_events(void)
{
	static const char *const losses[] = {
		"\noverrun:",
		"\ncommit overrun:",
		"\ndropped events:",
	};
	uint64_t lost = 0;

	for (size_t i = 0; i < buffers.count; i++) {
		char *file = format("per_cpu/cpu%d/stats", buffers.of[i].cpu);
		char *stats = tracefs_instance_file_read(instance, file, NULL);

		for (size_t loss = 0; loss < ARRAY_SIZE(losses); loss++) {
			const char *line = strstr(stats ?: "", losses[loss]);

			if (!line)
				die("cannot tell from the tracer's %s whether events were lost",
				    file);
			lost += strtoull(line + strlen(losses[loss]), NULL, 10);
		}
		free(stats);
		free(file);
	}
	return lost;
}

void instance_remove(void)
{
	if (!instance)
		return;
	while (buffers.count)
		close(buffers.of[--buffers.count].fd);
	close(free_on_close);
	if (tracefs_instance_destroy(instance))
		notice("cannot remove the tracefs instance %s: %s",
		       tracefs_instance_get_name(instance), strerror(errno));
	tracefs_instance_free(instance);
	instance = NULL;
}
