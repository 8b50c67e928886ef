/* SPDX-License-Identifier: MIT */
/*
 * Which thread is in which wheel's dispatch. When a thread ends or an exception leaves a
 * callback, this finds the wheel whose dispatch must be ended.
 */
#ifndef KTW_DISPATCHER_H
#define KTW_DISPATCHER_H

#include "wheel.h"

/* Ends a dispatch that its thread has left without returning. */
typedef void dispatcher_abandon_fn(struct ktw *wheel);

/* Makes the calling thread the wheel's dispatcher. @abandon ends its dispatches. */
void dispatcher_set(struct ktw *wheel, dispatcher_abandon_fn *abandon);

/* Abandons the calling thread's innermost dispatch. Returns whether it had one. */
bool dispatcher_abandon_innermost(void);

/*
 * Records where the dispatch is on the stack, or with 0 that it has ended. The release
 * ensures that a thread which sees the frame also sees the right dispatcher.
 */
static inline void dispatcher_set_frame(struct ktw *wheel, uintptr_t frame)
{
	__atomic_store_n(&wheel->frame, frame, __ATOMIC_RELEASE);
}

#endif /* KTW_DISPATCHER_H */
