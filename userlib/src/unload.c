// SPDX-License-Identifier: MIT
#include <semaphore.h>
#include <stdlib.h>

#include "unload.h"
#include "wheel.h"

/*
 * The destructor of this key is sem_post() itself. So the C library reports the end of a
 * thread when it has left all other code. Until a thread ends, its value is the argument
 * of unload_thread_began().
 */
static pthread_key_t ending_key;
static bool have_key;
static sem_t ended;

/* How many posts of "ended" have been promised and not yet taken. */
static unsigned int promised;

static bool exiting, unloading;

static void start_afresh(void)
{
	sem_init(&ended, 0, 0);
	promised = 0;
}

static __attribute__((constructor(101))) void set_up(void)
{
	start_afresh();
	pthread_atfork(NULL, NULL, start_afresh);
	have_key =
		!pthread_key_create(&ending_key,
				    (void (*)(void *))(void (*)(void))sem_post);
}

/* exit() calls this before any destructor function, and dlclose() after those or never. */
static void note_exit(void)
{
	RACY_STORE(exiting, true);
}

/* ThreadSanitizer's atexit() crashes if a process ends with its last thread. */
static void watch_for_exit(void)
{
#ifdef __SANITIZE_THREAD__
	note_exit();
#else
	/* A handler that was added during unloading might outlive its code. */
	if (!unloading && atexit(note_exit))
		note_exit();
#endif
}

void unload_note_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_for_exit);
}

/* A handler that a shared object's constructor has added runs too late, so this adds another. */
void unload_note_remains(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_for_exit);
}

void unload_thread_began(const bool *lingers)
{
	if (have_key)
		pthread_setspecific(ending_key, lingers);
}

void unload_wait_for_thread(void)
{
	unload_note_remains();
	__atomic_add_fetch(&promised, have_key, __ATOMIC_RELAXED);
}

void unload_thread_ending(bool awaited)
{
	if (have_key)
		pthread_setspecific(ending_key, awaited ? &ended : NULL);
}

static bool caller_is_awaited(void)
{
	const void *value = pthread_getspecific(ending_key);

	return value == &ended || (value && *(const bool *)value);
}

void ktw_wait_for_closed(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int state;

	if (RACY_LOAD(exiting) ||
	    !__atomic_load_n(&promised, __ATOMIC_ACQUIRE) ||
	    caller_is_awaited())
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&lock);
	while (__atomic_load_n(&promised, __ATOMIC_ACQUIRE))
		if (!sem_wait(&ended))
			__atomic_sub_fetch(&promised, 1, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
}

bool unload_in_progress(void)
{
	return unloading;
}

/*
 * Only a copy of the static library can be unloaded, with the plug-in that contains it.
 *
 * If a process ends with its last thread, this runs after ThreadSanitizer has freed
 * that thread's state, and instrumented code would crash.
 */
static __attribute__((destructor, no_sanitize("thread"))) void tear_down(void)
{
	unloading = !exiting;
	if (!unloading)
		return;
	ktw_wait_for_closed();
	if (have_key)
		pthread_key_delete(ending_key);
	have_key = false;
}
