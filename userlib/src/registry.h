/* SPDX-License-Identifier: MIT */
/*
 * The list of all wheels in the process, and what becomes of them in a child of fork().
 *
 * The library holds no lock across fork(), so the program's own fork handlers may call it
 * whichever were registered first. Instead the list can be read forwards at any moment,
 * and the first call in the child puts the rest right.
 */
#ifndef KTW_REGISTRY_H
#define KTW_REGISTRY_H

#include "wheel.h"

/*
 * Arming and an ordinary dispatch never take this lock. It may be taken with a wheel's
 * held. The calls below need it.
 */
void registry_lock(void);
void registry_unlock(void);

void registry_add_first(struct ktw *wheel);
void registry_add_last(struct ktw *wheel);
void registry_remove(struct ktw *wheel);

/* These return NULL at the end. */
struct ktw *registry_first(void);
struct ktw *registry_next(const struct ktw *wheel);

#define registry_for_each(wheel)                  \
	for ((wheel) = registry_first(); (wheel); \
	     (wheel) = registry_next(wheel))

/*
 * Follows the opening of a wheel's descriptor, and takes the lock itself. If another wheel
 * has the same number, the program has closed that one's, which must not be used again.
 */
void registry_claim(const struct descriptor *descriptor);

#endif /* KTW_REGISTRY_H */
