/* SPDX-License-Identifier: MIT */
/*
 * Timer ids, by which the module and the wheel's own lists name timers. An id
 * outlives its timer, so one that is out of date can be looked up safely.
 */
#ifndef KTW_IDS_H
#define KTW_IDS_H

#include "timer.h"

#define IDS_PER_BLOCK 2048

/**
 * struct id_entry - what is known of an id
 * @timer: its timer, or NULL if it is free
 * @next_free: if it is, the next free id
 * @previous_free: and the one before it
 * @order: if not, the number of the arming, for a timer that is kept in order
 */
struct id_entry {
	struct timer *timer;
	union {
		struct {
			uint32_t next_free, previous_free;
		};
		uint64_t order;
	};
};

/**
 * struct ids - a table that grows without moving
 * @blocks: room for a pointer to each block that the wheel can need
 * @used: the ids from here up are free, and not on the list of free ones
 * @ever_used: the ids from here up have never been given out
 * @usable: the ids below this have memory, here and in the backend
 * @first_free: the head of the list of free ids below @used
 */
struct ids {
	struct id_entry **blocks;
	uint32_t used;
	uint32_t ever_used;
	uint32_t usable;
	uint32_t first_free;
};

int ids_init(struct ids *ids, uint32_t max_timers);
void ids_destroy(struct ids *ids);

/* Allocates the entries of ids below @end. It changes none that is in use. */
int ids_allocate(struct ids *ids, uint32_t end);

/* Frees the blocks that hold only ids from @first up, which must not be usable. */
void ids_free_from(struct ids *ids, uint32_t first);

/* Gives a timer an id. Returns false if none is usable. */
bool ids_take(struct ids *ids, struct timer *timer);
void ids_release(struct ids *ids, uint32_t id);

/*
 * Takes the last of the used ids out of use; some id must be free. If it had a
 * timer, returns that with a new id.
 */
struct timer *ids_retire_last(struct ids *ids);

static inline struct id_entry *ids_entry(const struct ids *ids, uint32_t id)
{
	return &ids->blocks[id / IDS_PER_BLOCK][id % IDS_PER_BLOCK];
}

#endif /* KTW_IDS_H */
