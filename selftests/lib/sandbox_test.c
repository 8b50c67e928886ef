// SPDX-License-Identifier: GPL-2.0-only
/* Groups: host sandbox */
/* The sanitizers would make system calls of their own. */
/* The library under seccomp filters and resource limits. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib.h"

/* As libktwheel(3) lists them. */
static const int documented[] = {
	/* To open, grow, trim and close. */
	SYS_openat,
	SYS_timerfd_create,
	SYS_eventfd2,
	SYS_close,
	SYS_mmap,
	SYS_munmap,
	SYS_madvise,
	SYS_brk,
	SYS_getrandom,
	/* To run timers. */
	SYS_ioctl,
	SYS_clock_gettime,
	SYS_timerfd_settime,
	SYS_clock_nanosleep,
	SYS_prctl,
	SYS_read,
	SYS_write,
	SYS_futex,
	/* With threads. */
	SYS_clone,
	SYS_clone3,
	SYS_exit,
	SYS_mprotect,
	SYS_rt_sigaction,
	SYS_rt_sigprocmask,
	SYS_set_robust_list,
	SYS_rseq,
	SYS_gettid,
	SYS_sched_setscheduler,
	SYS_sched_setaffinity,
	/* The test's own. */
	SYS_exit_group,
	SYS_sched_getattr,
};

/* Gives the listed calls one verdict, and all others another. */
static int filter(const int *calls, size_t count, uint32_t listed,
		  uint32_t others)
{
	struct sock_filter code[2 + 2 * count], *next = code;
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	*next++ =
		(struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
					     offsetof(struct seccomp_data, nr));
	while (count--) {
		*next++ =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
						     calls[count], 0, 1);
		*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
	}
	*next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
	return result(
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ?:
			prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static sem_t fired;
static int seen_priority;

static void post(struct probe *probe)
{
	/* This is the kernel's struct sched_attr. */
	struct {
		uint32_t size, policy, flags[2], nice, priority, rest[6];
	} attributes;

	if (!syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0))
		seen_priority = attributes.priority;
	sem_post(&fired);
}

/* Arms a timer for 10 ms and sees its callback run. */
static bool timer_fires(struct ktw *wheel, uint32_t flags)
{
	static struct probe probe;

	sem_init(&fired, 0, 0);
	if (probe_init(&probe, wheel, 0))
		return false;
	probe.action = post;
	if (ktw_arm_in(&probe.timer, 10 * MS))
		return false;
	if (flags & KTW_THREAD)
		ktw_set_time(wheel, ktw_now(wheel) + 10 * MS);
	else if (ktw_wait(wheel, KTW_NEVER) != 1)
		return false;
	sem_wait(&fired);
	ktw_timer_destroy(&probe.timer);
	return true;
}

static const uint32_t modes[] = { 0, KTW_DRIVER_THREAD, KTW_THREAD,
				  KTW_THREAD | KTW_DRIVER_THREAD };

static bool everything_works(enum ktw_backend backend, uint32_t flags,
			     const cpu_set_t *cpus)
{
	static struct probe probes[5000];
	struct ktw *wheel;
	unsigned int i;
	bool good;

	good = !OPEN(&wheel, backend, flags,
		     .workers = flags & KTW_THREAD ? 2 : 0, .spin_ns = 10 * US);
	if (!good)
		return false;
	ktw_fd(wheel);
	good = !flags || !(ktw_set_thread_priority(wheel, 0) ||
			   ktw_set_thread_cpus(wheel, sizeof(*cpus), cpus));
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		good &= !probe_init(&probes[i], wheel, i % 2) &&
			!ktw_arm_in(&probes[i].timer, HOUR - i);
	good &= timer_fires(wheel, flags) && wheel_stats(wheel).expiries == 1;
	good &= ktw_timeout_ns(wheel) > 0 && !ktw_flush(wheel) &&
		!ktw_set_budget(wheel, 16);
	ktw_clear(wheel);
	for (i = 0; i < ARRAY_SIZE(probes); i++)
		ktw_timer_destroy(&probes[i].timer);
	good &= !ktw_trim(wheel);
	ktw_close(wheel);
	return good;
}

TEST_F(lib, documented_system_calls_are_enough)
{
	cpu_set_t cpus;
	unsigned int i;
	pid_t child;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(cpus), &cpus));
	for (i = 0; i < ARRAY_SIZE(modes); i++) {
		child = fork();
		if (!child)
			_exit(filter(documented, ARRAY_SIZE(documented),
				     SECCOMP_RET_ALLOW,
				     SECCOMP_RET_KILL_PROCESS) ||
			      !everything_works(variant->backend, modes[i],
						&cpus));
		EXPECT_EQ(0, reap(child));
	}
}

TEST_F(lib, documented_system_calls_pass_on_a_priority_that_resets_on_fork)
{
	struct ktw *wheel;
	pid_t child = fork();
	int priority = 10;

	if (child) {
		EXPECT_EQ(0, reap(child));
		return;
	}
	/* Without the privilege, as on most hosts, the thread stays an ordinary one. */
	if (sched_setscheduler(0, SCHED_RR | SCHED_RESET_ON_FORK,
			       &(struct sched_param){ priority }))
		priority = 0;
	_exit(prctl(PR_SET_NAME, "a) b c") ||
	      filter(documented, ARRAY_SIZE(documented), SECCOMP_RET_ALLOW,
		     SECCOMP_RET_KILL_PROCESS) ||
	      OPEN(&wheel, variant->backend, KTW_THREAD) ||
	      !timer_fires(wheel, KTW_THREAD) || seen_priority != priority);
}

TEST_F(lib, real_time_thread_in_a_sandbox_gets_its_driver)
{
	static const int none[] = { SYS_acct };
	bool needed = kernel_is_preempt_rt() &&
		      variant->backend != KTW_BACKEND_MANUAL;

	/* Without the privilege, as on most hosts, the thread stays an ordinary one. */
	needed &= !set_fifo(10);
	ASSERT_EQ(0, filter(none, ARRAY_SIZE(none), SECCOMP_RET_KILL_PROCESS,
			    SECCOMP_RET_ALLOW));
	ASSERT_GE(ktw_fd(self->wheel), 0);
	EXPECT_EQ(1 + needed, count_threads());
}

TEST_F(lib, wheel_works_and_notices_a_fork_without_the_optional_calls)
{
	static const int optional[] = { SYS_madvise, SYS_prctl };
	struct ktw *wheel;
	unsigned int i;
	pid_t child;

	ASSERT_EQ(0, filter(optional, ARRAY_SIZE(optional),
			    SECCOMP_RET_ERRNO | EINVAL, SECCOMP_RET_ALLOW));
	for (i = 0; i < ARRAY_SIZE(modes); i++) {
		ASSERT_EQ(0, OPEN(&wheel, variant->backend, modes[i]));
		ASSERT_EQ(0, probe_init(&self->b, wheel, 0));
		ASSERT_TRUE(timer_fires(wheel, modes[i]));
		child = fork();
		if (!child)
			_exit(ktw_arm_in(&self->b.timer, MS) !=
			      (variant->backend == KTW_BACKEND_MANUAL &&
					       !(modes[i] & KTW_THREAD) ?
				       0 :
				       -ECHILD));
		EXPECT_EQ(0, reap(child));
		ktw_close(wheel);
	}
}

TEST_F(lib, open_wheel_needs_no_further_descriptor)
{
	struct ktw *wheels[ARRAY_SIZE(modes)];
	struct rlimit limit;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(modes); i++)
		ASSERT_EQ(0, OPEN(&wheels[i], variant->backend, modes[i]));
	getrlimit(RLIMIT_NOFILE, &limit);
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE,
			       &(struct rlimit){ 0, limit.rlim_max }));
	for (i = 0; i < ARRAY_SIZE(modes); i++) {
		EXPECT_TRUE(timer_fires(wheels[i], modes[i]));
		ktw_close(wheels[i]);
	}
	EXPECT_EQ(-EMFILE, OPEN(&wheels[0], variant->backend));
	setrlimit(RLIMIT_NOFILE, &limit);
}

TEST_F(lib, bad_clock_priority_or_cpus_are_named_and_change_nothing)
{
	cpu_set_t none = { 0 };
	struct ktw *wheel;
	pid_t child;

	EXPECT_EQ(-EINVAL,
		  OPEN(&wheel, variant->backend, KTW_TAI | KTW_BOOTTIME));
	EXPECT_EQ(-ESRCH, ktw_set_thread_priority(self->wheel, 1));
	ASSERT_EQ(0, OPEN(&wheel, variant->backend,
			  KTW_THREAD | KTW_DRIVER_THREAD));
	EXPECT_EQ(-ERANGE, ktw_set_thread_priority(wheel, 100));
	EXPECT_EQ(-ERANGE, ktw_set_thread_priority(wheel, -1));
	EXPECT_EQ(-ENXIO, ktw_set_thread_cpus(wheel, sizeof(none), &none));
	EXPECT_TRUE(timer_fires(wheel, KTW_THREAD));
	ktw_close(wheel);

	child = fork();
	if (!child) {
		if (OPEN(&wheel, variant->backend, KTW_THREAD) ||
		    setrlimit(RLIMIT_RTPRIO, &(struct rlimit){ 0 }) ||
		    (!getuid() && setuid(NOBODY)))
			_exit(2);
		_exit(ktw_set_thread_priority(wheel, 10) != -EPERM);
	}
	EXPECT_EQ(0, reap(child));
}

TEST_HARNESS_MAIN
