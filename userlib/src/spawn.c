// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spawn.h"
#include "system.h"

/* This is for the library's own frames and the C library's, and for a signal handler. */
#define OWN_STACK_BYTES (PTHREAD_STACK_MIN + (48 << 10))

/* The C library takes the program's thread-local variables out of each stack. */
static size_t thread_local_bytes;

static int add_thread_locals(struct dl_phdr_info *object, size_t size,
			     void *unused)
{
	const ElfW(Phdr) *segment = object->dlpi_phdr;
	int left;

	for (left = object->dlpi_phnum; left--; segment++)
		if (segment->p_type == PT_TLS)
			thread_local_bytes +=
				segment->p_memsz + segment->p_align;
	return 0;
}

/* This takes a lock of the loader's, which a child of fork() may find held for ever. */
static __attribute__((constructor(101))) void measure_thread_locals(void)
{
	dl_iterate_phdr(add_thread_locals, NULL);
}

/* Reads fields 40 and 41 of proc_pid_stat(5). The second field may hold any character. */
static int policy_from_proc(struct sched_param *param)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/stat",
			  O_RDONLY | O_CLOEXEC);
	char line[1024] = "", *end;
	const char *next;
	int field;

	if (fd < 0)
		return SCHED_OTHER;
	syscall(SYS_read, fd, line, sizeof(line) - 1);
	syscall(SYS_close, fd);
	next = strrchr(line, ')');
	for (field = 2; next && field < 40; field++)
		next = strchr(next + 1, ' ');
	if (!next)
		return SCHED_OTHER;
	param->sched_priority = (int)strtol(next, &end, 10);
	return (int)strtol(end, NULL, 10);
}

/*
 * A sandbox may kill the process for asking about its policy. So an ordinary thread is
 * there known by its timer slack, which Linux 6.12 takes from a real-time one. The policy
 * of the latter comes from /proc, which does not show SCHED_RESET_ON_FORK.
 */
static int own_policy(struct sched_param *param)
{
	int policy;

	if (system_is_sandboxed())
		return system_timer_slack() ? SCHED_OTHER :
					      policy_from_proc(param);
	/* In musl, the functions of the same names only fail. */
	policy = (int)syscall(SYS_sched_getscheduler, 0);
	return policy < 0 || syscall(SYS_sched_getparam, 0, param) ?
		       SCHED_OTHER :
		       policy;
}

static bool is_real_time(int policy)
{
	policy &= ~SCHED_RESET_ON_FORK;
	return policy == SCHED_FIFO || policy == SCHED_RR;
}

bool spawn_is_real_time(void)
{
	return is_real_time(own_policy(&(struct sched_param){ 0 }));
}

static void *run(void *arg)
{
	const struct thread *thread = arg;

	if (thread->policy & SCHED_RESET_ON_FORK &&
	    !is_real_time(thread->policy)) {
		pthread_setschedparam(pthread_self(), thread->policy,
				      &(struct sched_param){ 0 });
		setpriority(PRIO_PROCESS, 0, thread->nice);
	}
	thread->function(thread->arg);
	return NULL;
}

static int create(struct thread *thread, size_t stack_bytes)
{
	/* If these were blocked, a fault would kill the process without its handler. */
	static const int faults[] = { SIGBUS,  SIGFPE, SIGILL,
				      SIGSEGV, SIGSYS, SIGTRAP };
	pthread_attr_t attributes;
	sigset_t blocked, saved;
	pthread_t handle;
	size_t i;
	int err;

	sigfillset(&blocked);
	for (i = 0; i < sizeof(faults) / sizeof(*faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_attr_init(&attributes);
	/* The default of 8 MiB is all that a process may usually lock. */
	pthread_attr_setstacksize(&attributes, stack_bytes + OWN_STACK_BYTES +
						       thread_local_bytes);
	pthread_sigmask(SIG_SETMASK, &blocked, &saved);
	err = pthread_create(&handle, &attributes, run, thread);
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	pthread_attr_destroy(&attributes);
	if (!err)
		thread->handle = handle;
	return -err;
}

/*
 * With SCHED_RESET_ON_FORK a new thread inherits neither a real-time priority nor a
 * negative nice value. It is given both, and the flag too, so that the processes that a
 * callback starts still get neither.
 */
int spawn_thread(struct thread *thread, size_t stack_bytes,
		 void (*function)(void *arg), void *arg)
{
	struct sched_param param = { 0 };
	int policy = own_policy(&param), err;

	thread->function = function;
	thread->arg = arg;
	thread->policy = policy;
	if (policy & SCHED_RESET_ON_FORK && !is_real_time(policy))
		thread->nice = getpriority(PRIO_PROCESS, 0);
	err = create(thread, stack_bytes);
	/* A real-time caller could keep the thread from ever doing this for itself. */
	if (!err && is_real_time(policy) &&
	    (policy & SCHED_RESET_ON_FORK || system_is_sandboxed()))
		thread->lost_priority =
			pthread_setschedparam(thread->handle, policy, &param);
	return err;
}
