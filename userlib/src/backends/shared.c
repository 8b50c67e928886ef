// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shared.h"

#define TIMER_BYTES sizeof(struct ktwheel_shared_timer)

static int call(struct ktw *wheel, unsigned long request, void *arg)
{
	wheel->syscalls++;
	return shared_ioctl(wheel, request, arg);
}

int shared_drain(struct ktw *wheel)
{
	return call(wheel, KTWHEEL_IOC_DRAIN, &(uint64_t){ KTW_NEVER });
}

int shared_drop(struct ktw *wheel, uint32_t id)
{
	shared_store(wheel, id, KTW_NEVER);
	if (LOAD(shared_timer(wheel, id)->filed_ns, RELAXED) == KTW_NEVER)
		return 0;
	return shared_enqueue(wheel, id, KTW_NEVER);
}

int shared_flush(struct ktw *wheel)
{
	const struct ktwheel_queues *queues = wheel->shared.queues;

	return queues->arm_tail == LOAD(queues->arm_head, RELAXED) ?
		       0 :
		       shared_drain(wheel);
}

int shared_note_collected(struct ktw *wheel,
			  const struct ktwheel_collect *collect, int result)
{
	if (result < 0)
		return result;
	/* Another thread may have read the clock since, which must not look like a step back. */
	if (likely(collect->now_ns >= wheel_time(wheel)))
		wheel_set_time(wheel, collect->now_ns);
	else
		wheel_read_clock(wheel);
	wheel->shared.collected_at = result ? 0 : collect->now_ns;
	return 0;
}

int shared_collect(struct ktw *wheel)
{
	struct ktwheel_collect collect = { 0 };

	return shared_note_collected(wheel, &collect,
				     call(wheel, KTWHEEL_IOC_COLLECT,
					  &collect));
}

uint64_t shared_reached(struct ktw *wheel, uint64_t now)
{
	const struct ktwheel_queues *queues = wheel->shared.queues;
	uint64_t collected_at = wheel->shared.collected_at;

	/* This is used only once, because the clock may be set back afterwards. */
	wheel->shared.collected_at = 0;
	if (collected_at >= now || (LOAD(queues->look_ns, ACQUIRE) > now &&
				    !shared_has_backlog(wheel)))
		return now;
	/* The module may still have timers that are due at that very time. */
	return min_u64(max_u64(LOAD(queues->reached_ns, ACQUIRE), 1), now) - 1;
}

uint64_t shared_next(struct ktw *wheel)
{
	uint64_t next = LOAD(wheel->shared.queues->look_ns, ACQUIRE);

	/* If the module is only cascading, the program need not wake for that. */
	if (shared_has_work(wheel, wheel_time(wheel)) &&
	    call(wheel, KTWHEEL_IOC_NEXT, &next))
		return wheel_time(wheel);
	return next < KTWHEEL_END_OF_TIME ? next : KTW_NEVER;
}

int shared_set_budget(struct ktw *wheel, unsigned int budget)
{
	struct ktwheel_config config = { .set = KTWHEEL_SET_BUDGET,
					 .budget = budget };
	int err = call(wheel, KTWHEEL_IOC_CONFIGURE, &config);

	/* The module then keeps its shorter passes, which only an insistent program minds. */
	return err == -EPERM && !wheel->chosen ? 0 : err;
}

/* Maps part of the device, at @address unless that is NULL. On failure it sets errno. */
static void *map(const struct ktw *wheel, void *address, size_t size,
		 off_t offset)
{
	void *memory =
		mmap(address, size, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_POPULATE | (address ? MAP_FIXED : 0),
		     descriptor_fd(&wheel->file), offset);

	if (memory != MAP_FAILED)
		return memory;
	/* EAGAIN means that the process is at its limit of locked memory. */
	if (errno == EAGAIN)
		errno = ENOMEM;
	return NULL;
}

/* How many ids there are from @id to the end of its block. */
static size_t rest_of_block(const struct ktw *wheel, uint32_t id)
{
	return min_u64(SHARED_BLOCK_IDS - id % SHARED_BLOCK_IDS,
		       wheel->info.max_timers - id);
}

/* Maps the next block, or the part of the last that a trim has taken away. */
static int map_more(struct ktw *wheel)
{
	struct shared *shared = &wheel->shared;
	uint32_t first = shared->mapped, count = rest_of_block(wheel, first);
	bool new_block = !(first % SHARED_BLOCK_IDS);
	void *memory = map(wheel, new_block ? NULL : shared_timer(wheel, first),
			   count * TIMER_BYTES,
			   KTWHEEL_MAP_TIMERS + (off_t)first * TIMER_BYTES);

	if (!memory)
		return -errno;
	if (new_block)
		shared->blocks[first / SHARED_BLOCK_IDS] = memory;
	shared->mapped = first + count;
	return 0;
}

/*
 * Unmaps the whole pages that hold only ids from @end up. A block that is still in use
 * keeps its addresses, because timers point into it. Returns how many calls it made.
 */
static unsigned int unmap_from(struct ktw *wheel, uint32_t end)
{
	uint32_t page_ids = getpagesize() / TIMER_BYTES, calls = 0;
	struct shared *shared = &wheel->shared;

	end = (end + page_ids - 1) / page_ids * page_ids;
	for (; shared->mapped > end; calls++) {
		uint32_t first = max_u64(end, (shared->mapped - 1) &
						      ~(SHARED_BLOCK_IDS - 1));
		size_t size = rest_of_block(wheel, first) * TIMER_BYTES;

		if (!(first % SHARED_BLOCK_IDS))
			munmap(shared_timer(wheel, first), size);
		else if (mmap(shared_timer(wheel, first), size, PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			      0) == MAP_FAILED)
			break;
		shared->mapped = first;
	}
	return calls;
}

/* Counts system calls for a caller that does not hold the lock. */
static void count_calls(struct ktw *wheel, unsigned int calls)
{
	wheel_relock(wheel);
	wheel->syscalls += calls;
	wheel_unlock(wheel);
}

int shared_reserve(struct ktw *wheel, uint32_t first, uint32_t end)
{
	struct ktwheel_reserve range = { .first_id = first,
					 .count = end - first };
	int err = shared_ioctl(wheel, KTWHEEL_IOC_RESERVE, &range);
	uint32_t calls = 1, id;

	for (; !err && end > wheel->shared.mapped; calls++)
		err = map_more(wheel);
	count_calls(wheel, calls);
	/* Write to the new pages now, so that arming takes no page fault. */
	for (id = first; !err && id < end; id++)
		shared_store(wheel, id, KTW_NEVER);
	return err;
}

int shared_trim(struct ktw *wheel, uint32_t end)
{
	struct ktwheel_trim range = { .first_id = end, .count = UINT32_MAX };

	/* The module frees no page that is mapped, so the mappings go first. */
	count_calls(wheel, unmap_from(wheel, end) + 1);
	return shared_ioctl(wheel, KTWHEEL_IOC_TRIM, &range);
}

int shared_open(struct ktw *wheel)
{
	struct shared *shared = &wheel->shared;
	int err = shared_ioctl(wheel, KTWHEEL_IOC_SHARE, NULL);

	if (err)
		return err;
	shared->blocks = calloc(wheel->info.max_timers / SHARED_BLOCK_IDS + 1,
				sizeof(struct ktwheel_shared_timer *));
	if (!shared->blocks)
		return -ENOMEM;
	shared->queues =
		map(wheel, NULL, sizeof(*shared->queues), KTWHEEL_MAP_QUEUES);
	return shared->queues ? 0 : -errno;
}

void shared_close(struct ktw *wheel)
{
	struct shared *shared = &wheel->shared;

	unmap_from(wheel, 0);
	free(shared->blocks);
	if (shared->queues)
		munmap(shared->queues, sizeof(*shared->queues));
	*shared = (struct shared){ 0 };
}
