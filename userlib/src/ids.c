// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>

#include "ids.h"

#define NO_ID UINT32_MAX

int ids_init(struct ids *ids, uint32_t max_timers)
{
	/* One pointer more is always NULL, and ends the blocks. */
	ids->blocks = calloc(max_timers / IDS_PER_BLOCK + 2,
			     sizeof(struct id_entry *));
	ids->first_free = NO_ID;
	return ids->blocks ? 0 : -ENOMEM;
}

void ids_destroy(struct ids *ids)
{
	struct id_entry **block;

	for (block = ids->blocks; block && *block; block++)
		free(*block);
	free(ids->blocks);
}

int ids_allocate(struct ids *ids, uint32_t end)
{
	struct id_entry **block = &ids->blocks[(end - 1) / IDS_PER_BLOCK];

	if (!*block)
		*block = malloc(IDS_PER_BLOCK * sizeof(**block));
	return *block ? 0 : -ENOMEM;
}

bool ids_take(struct ids *ids, struct timer *timer)
{
	uint32_t id = ids->first_free;

	if (id != NO_ID) {
		ids->first_free = ids_entry(ids, id)->next_free;
		timer_set_flags(timer, timer_flags(timer) | TIMER_NEW_GRAIN);
	} else if (ids->used < ids->usable) {
		id = ids->used++;
	} else {
		return false;
	}
	*ids_entry(ids, id) = (struct id_entry){ .timer = timer };
	timer->node.id = id;
	return true;
}

void ids_release(struct ids *ids, uint32_t id)
{
	*ids_entry(ids, id) = (struct id_entry){ .next_free = ids->first_free };
	ids->first_free = id;
}
