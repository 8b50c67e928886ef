// SPDX-License-Identifier: MIT
#include "dispatcher.h"
#include "registry.h"

/* Each thread that dispatches sets this key, so that its end calls dispatcher_ended(). */
static pthread_key_t key;
static bool have_key;

bool dispatcher_abandon_innermost(void)
{
	struct ktw *wheel, *innermost = NULL;

	registry_lock();
	registry_for_each(wheel)
		if (wheel_dispatches_here(wheel) &&
		    (!innermost || wheel->frame < innermost->frame))
			innermost = wheel;
	registry_unlock();
	if (innermost)
		innermost->abandon(innermost);
	return innermost;
}

static void dispatcher_ended(void *unused)
{
	struct ktw *wheel;

	while (dispatcher_abandon_innermost())
		;
	/* A later thread may be given the same handle. */
	registry_lock();
	registry_for_each(wheel) {
		pthread_t self = pthread_self();

		__atomic_compare_exchange_n(&wheel->dispatcher, &self, 0, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
	registry_unlock();
}

void dispatcher_set(struct ktw *wheel, dispatcher_abandon_fn *abandon)
{
	wheel->abandon = abandon;
	RACY_STORE(wheel->dispatcher, pthread_self());
	if (have_key)
		pthread_setspecific(key, &key);
}

static __attribute__((constructor(101))) void set_up(void)
{
	have_key = !pthread_key_create(&key, dispatcher_ended);
}

/*
 * After dlclose(), a thread that ends must not call into the unloaded library.
 *
 * If a process ends with its last thread, this runs after ThreadSanitizer has freed
 * that thread's state, and instrumented code would crash.
 */
static __attribute__((destructor(101), no_sanitize("thread"))) void
tear_down(void)
{
	if (have_key)
		pthread_key_delete(key);
	have_key = false;
}
