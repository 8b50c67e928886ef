/* SPDX-License-Identifier: MIT */
/*
 * The list of all wheels in the process. It has two uses. When a thread ends or an
 * exception leaves a callback, it finds the wheel whose dispatch must be ended. After
 * fork() it marks every wheel in the child as unusable.
 */
#ifndef KTW_REGISTRY_H
#define KTW_REGISTRY_H

#include "wheel.h"

/* Ends a dispatch that its thread has left without returning. */
typedef void registry_abandon_fn(struct ktw *wheel);

void registry_add(struct ktw *wheel);
void registry_remove(struct ktw *wheel);

/* Makes the calling thread the wheel's dispatcher. @abandon ends its dispatches. */
void registry_set_dispatcher(struct ktw *wheel, registry_abandon_fn *abandon);

/*
 * Whether the calling thread is in a sleep or a callback of this wheel. It is safe to
 * ask about a wheel that another thread is using.
 */
bool registry_in_dispatch(const struct ktw *wheel);

/* Abandons the calling thread's innermost dispatch. Returns whether it had one. */
bool registry_abandon_innermost(void);

static inline bool registry_is_dispatcher(const struct ktw *wheel)
{
	return pthread_equal(__atomic_load_n(&wheel->dispatcher,
					     __ATOMIC_RELAXED),
			     pthread_self());
}

/*
 * Records where the dispatch is on the stack, or with 0 that it has ended. The release
 * ensures that a thread which sees the frame also sees the right dispatcher.
 */
static inline void registry_set_frame(struct ktw *wheel, uintptr_t frame)
{
	__atomic_store_n(&wheel->frame, frame, __ATOMIC_RELEASE);
}

#endif /* KTW_REGISTRY_H */
