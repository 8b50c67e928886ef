// SPDX-License-Identifier: MIT
#include <sys/mman.h>

#include "backends/backend.h"
#include "registry.h"
#include "unload.h"
#include "waits.h"

/**
 * struct process - what a child of fork() must find zeroed
 * @lock: the registry's lock, which is free when it is zero
 * @settled: the wheels in the list have been made right for this process
 * @forking: a fork has begun. A child that sees this has not had the page zeroed.
 */
struct process {
	pthread_mutex_t lock;
	bool settled;
	bool forking;
};

/* This serves while there is no page of its own, which the kernel could zero. */
static struct process without_page;
static struct process *process = &without_page;

static struct ktwheel_link wheels = { &wheels, &wheels };

static struct ktw *wheel_after(const struct ktwheel_link *link)
{
	return link->next == &wheels ?
		       NULL :
		       container_of(link->next, struct ktw, link);
}

struct ktw *registry_first(void)
{
	return wheel_after(&wheels);
}

struct ktw *registry_next(const struct ktw *wheel)
{
	return wheel_after(&wheel->link);
}

static void add_after(struct ktwheel_link *previous, struct ktwheel_link *link)
{
	*link = (struct ktwheel_link){ previous->next, previous };
	link->next->prev = link;
	__atomic_store_n(&previous->next, link, __ATOMIC_RELEASE);
}

void registry_add_first(struct ktw *wheel)
{
	add_after(&wheels, &wheel->link);
}

void registry_add_last(struct ktw *wheel)
{
	add_after(wheels.prev, &wheel->link);
}

void registry_remove(struct ktw *wheel)
{
	struct ktwheel_link *link = &wheel->link;

	link->next->prev = link->prev;
	__atomic_store_n(&link->prev->next, link->next, __ATOMIC_SEQ_CST);
}

/* No other thread has come along, so a dispatch by one would never end. */
static bool can_serve_child(const struct ktw *wheel)
{
	return wheel->backend && wheel->backend->reopen && !wheel->has_lock &&
	       !wheel->closed &&
	       (!wheel->dispatching || wheel_dispatches_here(wheel));
}

static void settle(void)
{
	struct ktwheel_link *previous = &wheels;
	struct ktw *wheel;

	registry_for_each(wheel) {
		wheel->link.prev = previous;
		previous = &wheel->link;
		wheel_set_access(wheel, ACCESS_FORKED);
		if (can_serve_child(wheel) && wheel->backend->reopen(wheel))
			wheel_set_access(wheel, ACCESS_DIRECT);
	}
	wheels.prev = previous;
	waits_reset();
	process->settled = true;
}

void registry_lock(void)
{
	pthread_mutex_lock(&process->lock);
	if (unlikely(!process->settled))
		settle();
}

void registry_unlock(void)
{
	pthread_mutex_unlock(&process->lock);
}

bool wheel_stays_with_parent(struct ktw *wheel)
{
	registry_lock();
	registry_unlock();
	return wheel_access(wheel) == ACCESS_FORKED;
}

static void take_number(struct descriptor *from, const struct descriptor *to)
{
	int fd = descriptor_fd(to);

	if (from != to && descriptor_fd(from) == fd)
		__atomic_compare_exchange_n(&from->fd, &fd, -1, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

void registry_claim(const struct descriptor *descriptor)
{
	static int highest = -1;
	int fd = descriptor_fd(descriptor);
	struct ktw *wheel;

	registry_lock();
	if (fd > highest)
		highest = fd;
	else if (fd >= 0)
		registry_for_each(wheel) {
			take_number(&wheel->file, descriptor);
			take_number(&wheel->driver_file, descriptor);
			take_number(&wheel->send_file, descriptor);
		}
	registry_unlock();
}

static void before_fork(void)
{
	RACY_STORE(process->forking, true);
}

static void in_child(void)
{
	/* A sandbox may have refused MADV_WIPEONFORK, and an emulator may ignore it. */
	if (process->forking)
		*process = (struct process){ 0 };
	registry_lock();
	registry_unlock();
}

/* The priority puts this before the constructors of a program that contains the library. */
static __attribute__((constructor(101))) void set_up(void)
{
	void *page = mmap(NULL, sizeof(*process), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page != MAP_FAILED) {
		madvise(page, sizeof(*process), MADV_WIPEONFORK);
		process = page;
	}
	/* An even earlier constructor may have opened a wheel. */
	process->settled = without_page.settled;
	pthread_atfork(before_fork, NULL, in_child);
}

#ifndef __SANITIZE_THREAD__
static __attribute__((destructor(101))) void tear_down(void)
{
	struct process *page = process;

	if (!unload_in_progress() || registry_first() || page == &without_page)
		return;
	process = &without_page;
	munmap(page, sizeof(*page));
}
#endif
