/* SPDX-License-Identifier: MIT */
/*
 * The list of the process's wheels. It finds those that a thread was dispatching
 * when that thread ends or an exception passes, and marks them all after a fork.
 */
#ifndef KTW_REGISTRY_H
#define KTW_REGISTRY_H

#include "wheel.h"

/* Ends a dispatch that its thread has left without returning. */
typedef void registry_abandon_fn(struct ktw *wheel);

void registry_add(struct ktw *wheel);
void registry_remove(struct ktw *wheel);

/* Makes the caller the wheel's dispatcher, with @abandon for when it ends. */
void registry_set_dispatcher(struct ktw *wheel, registry_abandon_fn *abandon);

/* Whether the caller is in a sleep or a callback of the wheel, which may be another thread's. */
bool registry_in_dispatch(const struct ktw *wheel);

/* Abandons the calling thread's innermost dispatch. Returns whether it had one. */
bool registry_abandon_innermost(void);

static inline bool registry_is_dispatcher(const struct ktw *wheel)
{
	return pthread_equal(__atomic_load_n(&wheel->dispatcher,
					     __ATOMIC_RELAXED),
			     pthread_self());
}

/* A thread that sees the frame must also see whose it is. 0 ends the dispatch. */
static inline void registry_set_frame(struct ktw *wheel, uintptr_t frame)
{
	__atomic_store_n(&wheel->frame, frame, __ATOMIC_RELEASE);
}

#endif /* KTW_REGISTRY_H */
