// SPDX-License-Identifier: MIT
/* Spare memory stays in the registry, ahead of the open wheels and under its lock. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "registry.h"
#include "storage.h"
#include "system.h"
#include "unload.h"

/* How much of a struct ktw lies in the page that is zeroed in a child of fork(). */
#define WIPED_BYTES offsetof(struct ktw, pending)

static char *first_page(struct ktw *wheel)
{
	return (char *)wheel + WIPED_BYTES - getpagesize();
}

static struct ktw *allocate(bool with_lock)
{
	size_t before = getpagesize() - WIPED_BYTES;
	struct ktw *wheel;
	void *memory;

	if (posix_memalign(&memory, getpagesize(), before + sizeof(*wheel)))
		return NULL;
	wheel = memset((char *)memory + before, 0, sizeof(*wheel));
	wheel->has_lock = with_lock;
	/* The registry notices fork() too, but not at once after a bare clone(). */
	wheel->wiped_on_fork = !madvise(memory, 1, MADV_WIPEONFORK);
	return wheel;
}

static void free_spare(struct ktw *wheel)
{
	/* malloc() must not reuse the page while a fork would still zero it. */
	if (wheel->wiped_on_fork &&
	    madvise(first_page(wheel), 1, MADV_KEEPONFORK))
		return;
	wheel->spare = false;
	registry_remove(wheel);
	free(first_page(wheel));
}

static void free_if_unused(struct ktw *wheel)
{
	if (wheel->spare && !wheel->orphans && !wheel->has_lock)
		free_spare(wheel);
}

static bool can_reuse(const struct ktw *wheel, bool with_lock)
{
	return wheel->has_lock == with_lock &&
	       (!wheel->orphans || wheel->next_limit >= IDS_MAX);
}

static struct ktw *take_spare(bool with_lock)
{
	struct ktw *wheel = registry_first();

	while (wheel && wheel->spare && !can_reuse(wheel, with_lock))
		wheel = registry_next(wheel);
	if (!wheel || !wheel->spare)
		return NULL;
	wheel->spare = false;
	registry_remove(wheel);
	memset(&wheel->pending, 0, offsetof(struct ktw, lock) - WIPED_BYTES);
	return wheel;
}

struct ktw *storage_take(bool with_lock)
{
	struct ktw *wheel;

	unload_note_open();
	registry_lock();
	wheel = take_spare(with_lock) ?: allocate(with_lock);
	if (wheel) {
		/* The lock is new, or a thread of the parent's may have held it. */
		if (wheel_access(wheel) == ACCESS_FORKED)
			system_init_lock(&wheel->lock);
		wheel->file.fd = -1;
		wheel->driver_file.fd = -1;
		wheel->send_file.fd = -1;
		wheel->ids.limit = wheel->orphans ? wheel->next_limit :
						    UINT32_MAX;
		RACY_STORE(wheel->limit, wheel->ids.limit);
		wheel_set_access(wheel,
				 with_lock ? ACCESS_LOCKED : ACCESS_DIRECT);
		registry_add_last(wheel);
	}
	registry_unlock();
	return wheel;
}

void storage_close(struct ktw *wheel)
{
	/* The module's sending ends now, although a callback may keep the rest for longer. */
	descriptor_close(&wheel->send_file);
	if (wheel->info.timers)
		unload_note_remains();
	registry_lock();
	wheel->orphans += wheel->info.timers;
	wheel->closed = true;
	wheel->next_limit = wheel->ids.limit - wheel->ids.used;
	RACY_STORE(wheel->limit, 0);
	if (wheel_access(wheel) == ACCESS_DIRECT)
		wheel_set_access(wheel, ACCESS_CLOSED);
	registry_unlock();
}

void storage_give_back(struct ktw *wheel)
{
	registry_lock();
	registry_remove(wheel);
	registry_add_first(wheel);
	wheel->spare = true;
	free_if_unused(wheel);
	registry_unlock();
}

void storage_forget_timer(struct ktw *wheel)
{
	registry_lock();
	wheel->orphans--;
	free_if_unused(wheel);
	registry_unlock();
}

#ifndef __SANITIZE_THREAD__
/* A leak checker wants a pointer to the first byte of memory that is still in use. */
static void keep_reachable(struct ktw *wheel)
{
	static void *volatile kept;

	*(void **)first_page(wheel) = kept;
	kept = first_page(wheel);
}

/*
 * The priority puts this after the destructors of a program or plug-in that contains the
 * library. ThreadSanitizer may have freed the thread's state by then, and would crash.
 */
static __attribute__((destructor(102))) void free_spares(void)
{
	struct ktw *wheel, *next;

	registry_lock();
	for (wheel = registry_first(); wheel && wheel->spare; wheel = next) {
		next = registry_next(wheel);
		/* During exit(), another thread may yet destroy an orphan. */
		if (!wheel->orphans || unload_in_progress())
			free_spare(wheel);
		else
			keep_reachable(wheel);
	}
	registry_unlock();
}
#endif
