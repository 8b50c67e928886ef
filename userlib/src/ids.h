/* SPDX-License-Identifier: MIT */
/*
 * Timer ids. The module refers to timers by id and not by address.
 * The entry of an id remains when its timer is freed, so an id that is out
 * of date can still be looked up safely.
 *
 * A timer does not store its id but a number, which counts down from the wheel's limit. The
 * numbers of a closed wheel are not given out again in the same memory while its timers
 * remain. So one comparison tells whether a timer is on the wheel that it points to.
 */
#ifndef KTW_IDS_H
#define KTW_IDS_H

#include "timer.h"

#define IDS_PER_BLOCK 2048
#define IDS_MAX (1U << 28)

/**
 * struct id_entry - what is known of an id
 * @timer: its timer, or NULL if it is free
 * @next_free: for a free id, the next one in the list of free ids
 * @previous_free: for a free id, the previous one in that list
 * @order: for an id in use, the wheel's count of armings when its exact timer was armed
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
 * struct id_block - the memory of neighbouring ids
 * @entries: their entries
 * @spare: a word for each, which the due queue uses. Only a long queue touches these pages.
 */
struct id_block {
	struct id_entry entries[IDS_PER_BLOCK];
	const void *spare[IDS_PER_BLOCK];
};

/**
 * struct ids - a table of entries, in blocks so that none moves when it grows
 * @blocks: room for a pointer to each block that the wheel can need
 * @limit: the number of id 0 is just below this
 * @used: the ids from here up are free, and not on the list of free ones
 * @usable: the ids below this have memory, here and in the backend
 * @first_free: the head of the list of free ids below @used
 */
struct ids {
	struct id_block **blocks;
	uint32_t limit;
	uint32_t used;
	uint32_t usable;
	uint32_t first_free;
};

int ids_init(struct ids *ids, uint32_t max_timers);
void ids_destroy(struct ids *ids);

/*
 * Allocates the block that holds the id before @end, if that is missing. It touches no
 * entry that is in use, so it may run without the lock.
 */
int ids_allocate(struct ids *ids, uint32_t end);

/* Frees the blocks that hold only ids from @first up, which must not be usable. */
void ids_free_from(struct ids *ids, uint32_t first);

/* Gives a timer an id. Returns false if none is usable. */
bool ids_take(struct ids *ids, struct timer *timer);
void ids_release(struct ids *ids, uint32_t id);

/*
 * Takes the highest used id out of use. At least one used id must be free. If the
 * highest belonged to a timer, gives that timer a free id and returns it.
 */
struct timer *ids_drop_last(struct ids *ids);

static inline uint32_t ids_id_of(const struct ids *ids,
				 const struct timer *timer)
{
	return ids->limit - 1 - timer_number(timer);
}

static inline struct id_entry *ids_entry(const struct ids *ids, uint32_t id)
{
	return &ids->blocks[id / IDS_PER_BLOCK]->entries[id % IDS_PER_BLOCK];
}

static inline const void **ids_spare(const struct ids *ids, uint32_t id)
{
	return &ids->blocks[id / IDS_PER_BLOCK]->spare[id % IDS_PER_BLOCK];
}

#endif /* KTW_IDS_H */
