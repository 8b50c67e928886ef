// SPDX-License-Identifier: MIT
/* The backend on /dev/ktwheel. Armings go through its ring. */
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../internal.h"

/* Ids are reserved, and their words mapped, this many at a time. */
#define RESERVE_IDS 512
#define SEGMENT_IDS 65536

/* The longest that the kernel is asked to leave the ring alone. */
#define MAX_DRAIN_DELAY_NS (50 * KTW_MSEC)

struct kernel {
	struct ktwheel_ring *ring;
	uint32_t tail;
	uint64_t last_drain; /* that an arming asked for */
	uint64_t quiet_until; /* no record comes before this; 0 if unknown */
	uint32_t capacity;
	uint32_t reserved;
	uint32_t segments_mapped;
	uint64_t *segments[];
};

static int call(struct ktw *wheel, unsigned long request, void *arg)
{
	wheel->syscalls++;
	return ioctl(wheel->fd, request, arg) < 0 ? -errno : 0;
}

static void *map(struct ktw *wheel, size_t size, off_t offset, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | flags, wheel->fd, offset);

	wheel->syscalls++;
	return memory == MAP_FAILED ? NULL : memory;
}

static size_t segment_size(const struct kernel *kernel, uint32_t segment)
{
	return min_u64(kernel->capacity - segment * SEGMENT_IDS, SEGMENT_IDS) *
	       sizeof(uint64_t);
}

static void kernel_close(struct ktw *wheel)
{
	struct kernel *kernel = wheel->state;
	uint32_t i;

	for (i = 0; i < kernel->segments_mapped; i++)
		munmap(kernel->segments[i], segment_size(kernel, i));
	if (kernel->ring)
		munmap(kernel->ring, sizeof(*kernel->ring));
}

static void kernel_withdraw(struct ktw *wheel, struct timer *timer)
{
	__atomic_store_n(timer->word, KTWHEEL_WORD_CANCELLED, __ATOMIC_RELAXED);
}

static int kernel_attach(struct ktw *wheel, struct timer *timer)
{
	struct kernel *kernel = wheel->state;
	uint32_t id = timer->id, segment = id / SEGMENT_IDS;

	if (id >= kernel->reserved) {
		struct ktwheel_reserve range = {
			.first_id = id,
			.count = min_u64(kernel->capacity - id, RESERVE_IDS),
			.flags = KTWHEEL_RESERVE_WORDS,
		};
		int err = call(wheel, KTWHEEL_IOC_RESERVE, &range);

		if (err)
			return err;
		kernel->reserved = id + range.count;
	}
	if (segment == kernel->segments_mapped) {
		off_t offset = KTWHEEL_MAP_WORDS + (off_t)id * 8;

		kernel->segments[segment] =
			map(wheel, segment_size(kernel, segment), offset, 0);
		if (!kernel->segments[segment])
			return errno == EAGAIN ? -ENOMEM : -errno;
		kernel->segments_mapped++;
	}
	timer->word = &kernel->segments[segment][id % SEGMENT_IDS];
	/* This takes the page fault that arming must not. */
	kernel_withdraw(wheel, timer);
	return 0;
}

static int drain(struct ktw *wheel, uint64_t again)
{
	return call(wheel, KTWHEEL_IOC_DRAIN, &again);
}

/*
 * Sends an arming that cannot wait for the drain @promised. If they are coming
 * thick and fast, asks for another drain, half-way to the deadline, so that
 * those with similar deadlines need no call.
 */
static int drain_for(struct ktw *wheel, uint64_t deadline, uint64_t promised)
{
	struct kernel *kernel = wheel->state;
	uint64_t now = ktw_now(wheel), delay = 0;
	uint64_t since = now - kernel->last_drain;

	if (deadline > now)
		delay = min_u64((deadline - now) / 2, MAX_DRAIN_DELAY_NS);
	kernel->last_drain = now;
	return drain(wheel, since < delay ? now + delay : promised);
}

static uint64_t promised_drain(const struct kernel *kernel)
{
	return __atomic_load_n(&kernel->ring->drain_ns, __ATOMIC_SEQ_CST);
}

static uint32_t queued(const struct kernel *kernel)
{
	return kernel->tail -
	       __atomic_load_n(&kernel->ring->head, __ATOMIC_ACQUIRE);
}

static int kernel_file(struct ktw *wheel, struct timer *timer)
{
	struct kernel *kernel = wheel->state;
	uint64_t deadline = timer->deadline, promised;

	if (queued(kernel) == KTWHEEL_RING_ENTRIES) {
		int err = drain(wheel, promised_drain(kernel));

		if (err)
			return err;
	}
	kernel->ring->ops[kernel->tail++ % KTWHEEL_RING_ENTRIES] =
		(struct ktwheel_op){
			.id = timer->id,
			.flags = KTWHEEL_ARM_MAPPED |
				 (timer->exact ? KTWHEEL_ARM_EXACT : 0),
			.deadline_ns = deadline,
			.period_ns = timer->node.period,
			.slack_ns = timer->slack,
			.cookie = timer->cookie,
		};
	kernel->quiet_until = min_u64(kernel->quiet_until, deadline);

	/* Either the kernel's drain sees this tail, or this sees that drain. */
	__atomic_store_n(&kernel->ring->tail, kernel->tail, __ATOMIC_SEQ_CST);
	promised = promised_drain(kernel);
	if (deadline >= min_u64(promised, KTWHEEL_END_OF_TIME))
		return 0;
	return drain_for(wheel, deadline, promised);
}

static int kernel_flush(struct ktw *wheel)
{
	return queued(wheel->state) ? drain(wheel, KTW_NEVER) : 0;
}

static void kernel_cleared(struct ktw *wheel)
{
	struct kernel *kernel = wheel->state;

	drain(wheel, KTW_NEVER);
	call(wheel, KTWHEEL_IOC_CANCEL_ALL, NULL);
	kernel->quiet_until = 0;
}

static int kernel_fetch(struct ktw *wheel, unsigned int max, uint64_t until,
			uint64_t *due_by)
{
	struct kernel *kernel = wheel->state;
	struct ktwheel_wait wait = {
		.records = (uintptr_t)wheel->records,
		.max_records = max,
		.flags = wheel->spinning ? KTWHEEL_WAIT_SPIN : 0,
		.until_ns = until,
		.due_by_ns = *due_by,
	};
	int count;

	if (!until && kernel->quiet_until) {
		uint64_t now = ktw_now(wheel);

		if (now < kernel->quiet_until) {
			*due_by = now;
			return 0;
		}
	}
	wheel->syscalls++;
	wheel_unlock(wheel);
	count = ioctl(wheel->fd, KTWHEEL_IOC_WAIT, &wait);
	if (count < 0)
		count = -errno;
	wheel_lock(wheel);

	kernel->quiet_until = 0;
	*due_by = wait.now_ns;
	return count;
}

static int kernel_settle(struct ktw *wheel)
{
	return 0;
}

static uint64_t kernel_next(struct ktw *wheel)
{
	struct kernel *kernel = wheel->state;

	if (kernel->quiet_until <= ktw_now(wheel) &&
	    call(wheel, KTWHEEL_IOC_NEXT, &kernel->quiet_until))
		kernel->quiet_until = 0;
	return kernel->quiet_until;
}

static int kernel_set_budget(struct ktw *wheel, unsigned int budget)
{
	struct ktwheel_config config = {
		.set = KTWHEEL_SET_BUDGET,
		.budget = budget,
	};

	return call(wheel, KTWHEEL_IOC_CONFIGURE, &config);
}

/* Asking is not counted, so that two readings can be compared. */
static int kernel_stats(struct ktw *wheel, struct ktwheel_stats *stats)
{
	return ioctl(wheel->fd, KTWHEEL_IOC_STATS, stats) ? -errno : 0;
}

static const struct backend kernel_backend = {
	.close = kernel_close,
	.attach = kernel_attach,
	.file = kernel_file,
	.withdraw = kernel_withdraw,
	.cleared = kernel_cleared,
	.fetch = kernel_fetch,
	.settle = kernel_settle,
	.next = kernel_next,
	.flush = kernel_flush,
	.set_budget = kernel_set_budget,
	.stats = kernel_stats,
};

int kernel_open(struct ktw *wheel, int fd, const struct ktw_options *options)
{
	struct ktwheel_config config = {
		.set = KTWHEEL_SET_CLOCK |
		       (options->tick_ns ? KTWHEEL_SET_TICK : 0) |
		       (options->budget ? KTWHEEL_SET_BUDGET : 0),
		.clock_id = wheel->clock,
		.tick_ns = options->tick_ns,
		.budget = options->budget,
	};
	struct ktwheel_info info;
	struct kernel *kernel;
	uint32_t room;

	wheel->fd = fd;
	if (ioctl(fd, KTWHEEL_IOC_CONFIGURE, &config) ||
	    ioctl(fd, KTWHEEL_IOC_INFO, &info))
		return -errno;
	/* The timer thread keeps one timer for itself. */
	room = info.capacity - (options->flags & KTW_THREAD ? 1 : 0);
	if (options->max_timers > room)
		return -E2BIG;
	wheel->info.max_timers = options->max_timers ?: room;
	wheel->info.tick_ns = info.tick_ns;
	wheel->info.budget = info.budget;

	kernel = calloc(1, sizeof(*kernel) + (info.capacity / SEGMENT_IDS + 1) *
						     sizeof(uint64_t *));
	if (!kernel)
		return -ENOMEM;
	kernel->capacity = info.capacity;
	wheel->state = kernel;
	wheel->backend = &kernel_backend;
	kernel->ring = map(wheel, sizeof(*kernel->ring), KTWHEEL_MAP_RING,
			   MAP_POPULATE);
	wheel->syscalls = 0;
	return kernel->ring ? 0 : -errno;
}
