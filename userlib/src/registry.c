// SPDX-License-Identifier: MIT
#include "registry.h"

/* Guards the list. Arming and an ordinary dispatch never take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ktwheel_link wheels = { &wheels, &wheels };

/* Each thread that dispatches sets this key, so that its end calls dispatcher_ended(). */
static pthread_key_t dispatcher_key;
static bool have_key;

static struct ktw *wheel_after(const struct ktwheel_link *link)
{
	return link->next == &wheels ?
		       NULL :
		       container_of(link->next, struct ktw, link);
}

#define for_each_wheel(wheel)                         \
	for ((wheel) = wheel_after(&wheels); (wheel); \
	     (wheel) = wheel_after(&(wheel)->link))

static void lock_list(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_list(void)
{
	pthread_mutex_unlock(&lock);
}

/* MADV_WIPEONFORK has done this already, unless a sandbox refused madvise(). */
static void mark_forked(void)
{
	struct ktw *wheel;

	for_each_wheel(wheel)
		wheel->access = ACCESS_FORKED;
	unlock_list();
}

bool registry_abandon_innermost(void)
{
	struct ktw *wheel, *innermost = NULL;

	lock_list();
	for_each_wheel(wheel)
		if (registry_in_dispatch(wheel) &&
		    (!innermost || wheel->frame < innermost->frame))
			innermost = wheel;
	unlock_list();
	if (innermost)
		innermost->abandon(innermost);
	return innermost;
}

static void dispatcher_ended(void *unused)
{
	struct ktw *wheel;

	while (registry_abandon_innermost())
		;
	/* A later thread may be given the same handle. */
	lock_list();
	for_each_wheel(wheel) {
		pthread_t self = pthread_self();

		__atomic_compare_exchange_n(&wheel->dispatcher, &self, 0, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	}
	unlock_list();
}

static void set_up(void)
{
	pthread_atfork(lock_list, unlock_list, mark_forked);
	have_key = !pthread_key_create(&dispatcher_key, dispatcher_ended);
}

/*
 * After dlclose(), a thread that ends must not call into the unloaded library.
 *
 * If a process ends with its last thread, this runs after ThreadSanitizer has freed
 * that thread's state, and instrumented code would crash.
 */
static __attribute__((destructor, no_sanitize("thread"))) void tear_down(void)
{
	if (have_key)
		pthread_key_delete(dispatcher_key);
}

void registry_add(struct ktw *wheel)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	lock_list();
	ktwheel_list_append(&wheels, &wheel->link);
	unlock_list();
}

void registry_remove(struct ktw *wheel)
{
	lock_list();
	ktwheel_list_remove(&wheel->link);
	unlock_list();
}

bool registry_in_dispatch(const struct ktw *wheel)
{
	return __atomic_load_n(&wheel->frame, __ATOMIC_ACQUIRE) &&
	       registry_is_dispatcher(wheel);
}

void registry_set_dispatcher(struct ktw *wheel, registry_abandon_fn *abandon)
{
	wheel->abandon = abandon;
	__atomic_store_n(&wheel->dispatcher, pthread_self(), __ATOMIC_RELAXED);
	if (have_key)
		pthread_setspecific(dispatcher_key, &wheels);
}
