// SPDX-License-Identifier: GPL-2.0-only
/*
 * How many bytes at the start of a timer its arms, cancels and expiries need.
 * The timer lies across two pages, and the second is made inaccessible. More
 * and more of the timer is put in the first, until nothing faults.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../bench.h"

#define FAULTED 3

static bool delivered;

static void note_expiry(uint32_t id)
{
	delivered = true;
}

static void on_fault(int number)
{
	_exit(FAULTED);
}

static void move_to(uint64_t deadline)
{
	apply(run.subject, &(struct op){ .deadline = deadline }, 1);
}

static void use_timer(size_t bytes)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		fail("cannot map two pages", -errno);
	open_timers(
		(struct setup){ .timers = 1, .memory = pages + page - bytes });
	signal(SIGSEGV, on_fault);
	must(or_errno(mprotect(pages + page, page, PROT_NONE)),
	     "cannot protect a page");

	move_to(now_ns() + 2 * SEC);
	move_to(now_ns() + 3 * SEC);
	move_to(now_ns() + SEC);
	move_to(0);
	move_to(now_ns() + MSEC);
	move_to(now_ns() + 10 * MSEC);
	while (!delivered)
		must(run.subject->wait(NEVER), "cannot wait");
	move_to(now_ns() + SEC);
}

static bool bytes_suffice(size_t bytes)
{
	pid_t child = fork();
	int status;

	must(or_errno(child), "cannot fork");
	if (!child) {
		use_timer(bytes);
		_exit(0);
	}
	must(or_errno(waitpid(child, &status, 0)), "cannot wait for a trial");
	if (status && (!WIFEXITED(status) || WEXITSTATUS(status) != FAULTED))
		fail("a trial failed", 0);
	return !status;
}

void run_touched(void)
{
	size_t bytes = sizeof(uint64_t);

	if (!run.subject->timer_bytes)
		stop("unsupported");
	/* This ends the run if the subject is not available here. */
	open_timers((struct setup){ .timers = 1 });
	expired = note_expiry;
	while (bytes < run.subject->timer_bytes && !bytes_suffice(bytes))
		bytes += sizeof(uint64_t);
	report("touched", bytes, "bytes");
}
