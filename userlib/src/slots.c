// SPDX-License-Identifier: MIT
/* Timer ids, and the list of those whose arming waits for a dispatch to end. */
#include <stdlib.h>

#include "internal.h"

int slot_take(struct ktw *wheel, struct timer *timer)
{
	uint32_t id = wheel->first_free;

	if (id != NO_ID) {
		wheel->first_free = wheel->slots[id].next_free;
	} else {
		id = wheel->slots_used;
		if (id == wheel->slots_allocated) {
			uint32_t count = id + id / 2 + 64;
			struct slot *slots = reallocarray(wheel->slots, count,
							  sizeof(*slots));

			if (!slots)
				return -ENOMEM;
			wheel->slots = slots;
			wheel->slots_allocated = count;
		}
		wheel->slots[id].next_deferred = id;
		wheel->slots_used++;
	}
	wheel->slots[id].timer = timer;
	timer->id = id;
	return 0;
}

void slot_release(struct ktw *wheel, uint32_t id)
{
	wheel->slots[id].timer = NULL;
	wheel->slots[id].next_free = wheel->first_free;
	wheel->first_free = id;
}

/* A slot stays listed if its timer is cancelled or replaced, so check it. */
void slot_defer(struct ktw *wheel, uint32_t id)
{
	if (wheel->slots[id].next_deferred != id)
		return;
	wheel->slots[id].next_deferred = NO_ID;
	if (wheel->first_deferred == NO_ID)
		wheel->first_deferred = id;
	else
		wheel->slots[wheel->last_deferred].next_deferred = id;
	wheel->last_deferred = id;
}

uint32_t slot_pop_deferred(struct ktw *wheel)
{
	uint32_t id = wheel->first_deferred;

	if (id != NO_ID) {
		wheel->first_deferred = wheel->slots[id].next_deferred;
		wheel->slots[id].next_deferred = id;
	}
	return id;
}
