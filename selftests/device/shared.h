/* SPDX-License-Identifier: GPL-2.0-only */
/* A shared wheel, used as a program without the library would. */
#ifndef SELFTESTS_SHARED_H
#define SELFTESTS_SHARED_H

#include "calls.h"

#define ENTRIES KTWHEEL_QUEUE_ENTRIES
#define TICK_GRAIN 16

struct shared {
	int fd;
	volatile struct ktwheel_queues *queues;
	volatile struct ktwheel_shared_timer *timers;
};

/* Shares the wheel @fd, with @count timers. Returns 0 or a negative errno. */
static inline int share(struct shared *wheel, int fd, uint32_t count)
{
	int err = CALL(fd, SHARE, 0) ?: RESERVE(fd, .count = count);

	if (err)
		return err;
	wheel->fd = fd;
	wheel->queues =
		map_shared(fd, sizeof(*wheel->queues), KTWHEEL_MAP_QUEUES);
	wheel->timers = map_shared(fd, count * sizeof(*wheel->timers),
				   KTWHEEL_MAP_TIMERS);
	return wheel->queues && wheel->timers ? 0 : -errno;
}

static inline int shared_drain(const struct shared *wheel)
{
	return CALL(wheel->fd, DRAIN, &(uint64_t){ KTWHEEL_NEVER });
}

static inline int shared_collect(const struct shared *wheel, uint64_t until)
{
	return CALL(wheel->fd, COLLECT,
		    &(struct ktwheel_collect){ .until_ns = until });
}

static inline int set_alarm(int fd, uint64_t when)
{
	return CALL(fd, ALARM, &when);
}

/* Queues an id, with a call only if the queue is full. */
static inline void shared_queue(const struct shared *wheel, uint32_t id,
				uint32_t grain)
{
	volatile struct ktwheel_queues *queues = wheel->queues;

	if (queues->arm_tail - queues->arm_head == ENTRIES)
		shared_drain(wheel);
	queues->arms[queues->arm_tail % ENTRIES] =
		(struct ktwheel_arm_entry){ id, grain };
	__atomic_store_n(&queues->arm_tail, queues->arm_tail + 1,
			 __ATOMIC_SEQ_CST);
}

static inline void shared_set(const struct shared *wheel, uint32_t id,
			      uint64_t deadline, uint32_t grain)
{
	wheel->timers[id].deadline_ns = deadline;
	shared_queue(wheel, id, grain);
}

static inline uint32_t shared_unread(const struct shared *wheel)
{
	return __atomic_load_n(&wheel->queues->expiry_tail, __ATOMIC_ACQUIRE) -
	       wheel->queues->expiry_head;
}

/* There must be one. */
static inline struct ktwheel_expiry_entry
shared_take(const struct shared *wheel)
{
	volatile struct ktwheel_queues *queues = wheel->queues;
	struct ktwheel_expiry_entry entry =
		queues->expiries[queues->expiry_head % ENTRIES];

	__atomic_store_n(&queues->expiry_head, queues->expiry_head + 1,
			 __ATOMIC_RELEASE);
	return entry;
}

/* Fills memory with nonsense, of which a third are times that will soon come. */
static inline void scribble(volatile void *memory, size_t bytes, uint64_t *seed)
{
	volatile uint64_t *words = memory;
	size_t i;

	for (i = 0; i < bytes / 8; i++)
		words[i] = random_below(seed, 3) ?
				   random_next(seed) >> random_below(seed, 64) :
				   now_ns() + random_below(seed, 3 * MS);
}

/* Makes the arm queue usable again after that. A drain publishes the true head. */
static inline void shared_repair(const struct shared *wheel)
{
	/* Until the two agree after a drain, a pass may move the head at any moment. */
	do {
		wheel->queues->arm_tail = wheel->queues->arm_head;
		shared_drain(wheel);
	} while (wheel->queues->arm_tail != wheel->queues->arm_head);
}

#endif /* SELFTESTS_SHARED_H */
