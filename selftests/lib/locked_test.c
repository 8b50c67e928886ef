// SPDX-License-Identifier: GPL-2.0-only
/* Groups: machine */
/* A process that has locked its memory. AddressSanitizer would ignore mlockall(). */
#include <malloc.h>
#include <sys/resource.h>

#include "modes.h"

#define MANY 1000

static struct probe many[MANY];

static long page_faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt + usage.ru_majflt;
}

TEST_F(lib, locked_process_neither_faults_nor_allocates)
{
	struct mallinfo2 heap;
	uint64_t kernel_bytes;
	long faults;
	int i;

	for (i = 0; i < MANY; i++)
		ASSERT_EQ(0, probe_init(&many[i], self->wheel, i % 2));
	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	kernel_bytes = wheel_stats(self->wheel).kernel_bytes;
	/* The clock's own page is mapped by its first use. */
	ktw_now(self->wheel);
	heap = mallinfo2();
	faults = page_faults();

	for (i = 0; i < MANY; i++)
		ktw_arm_in(&many[i].timer, i * 20 * US);
	while (ktw_next(self->wheel) != KTW_NEVER)
		ktw_wait(self->wheel, KTW_NEVER);

	EXPECT_EQ(faults, page_faults());
	EXPECT_EQ(heap.uordblks, mallinfo2().uordblks);
	EXPECT_EQ(kernel_bytes, wheel_stats(self->wheel).kernel_bytes);
}

/* The usual limit is as large as one of the C library's usual stacks. */
static bool works_under_the_usual_limit(enum ktw_backend backend,
					const struct ktw_options *mode,
					bool lock_first)
{
	struct ktw *wheel;

	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 }) ||
	    drop_capabilities() ||
	    (lock_first && mlockall(MCL_CURRENT | MCL_FUTURE)))
		return false;
	wheel = open_in_mode(backend, mode);
	return new_timer_fires(wheel) && !mlockall(MCL_CURRENT | MCL_FUTURE) &&
	       wheel_info(wheel).backend == backend && new_timer_fires(wheel);
}

TEST_F(lib, memory_can_be_locked_before_or_after_threads_start)
{
	int lock_first;

	ktw_close(self->wheel);
	self->wheel = NULL;
	for_each_mode(mode) {
		for (lock_first = 0; lock_first < 2; lock_first++) {
			pid_t child = fork();

			if (!child)
				_exit(!works_under_the_usual_limit(
					variant->backend, mode, lock_first));
			EXPECT_EQ(0, reap(child));
		}
	}
}

TEST_HARNESS_MAIN
