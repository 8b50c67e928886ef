/* SPDX-License-Identifier: GPL-2.0-only */
/* Thin wrappers around /dev/ktwheel. */
#ifndef SELFTESTS_CALLS_H
#define SELFTESTS_CALLS_H

#include <linux/ktwheel.h>
#include <sys/ioctl.h>

#include "util.h"

#define RECORD ((long)sizeof(struct ktwheel_record))
#define PAGE ((size_t)getpagesize())
#define PARAMETER(name) "/sys/module/ktwheel/parameters/" name

#define CALL(fd, name, arg) result(ioctl(fd, KTWHEEL_IOC_##name, arg))
#define ARM(fd, ...) CALL(fd, ARM, (&(struct ktwheel_op){ __VA_ARGS__ }))
#define CONFIGURE(fd, ...) \
	CALL(fd, CONFIGURE, (&(struct ktwheel_config){ __VA_ARGS__ }))
#define RESERVE(fd, ...) \
	CALL(fd, RESERVE, (&(struct ktwheel_reserve){ __VA_ARGS__ }))
#define TRIM(fd, ...) CALL(fd, TRIM, (&(struct ktwheel_trim){ __VA_ARGS__ }))

static inline int open_wheel(int flags)
{
	return result(open(KTWHEEL_DEVICE, O_RDWR | flags));
}

static inline int set_clock(int fd, clockid_t clock)
{
	return CONFIGURE(fd, .set = KTWHEEL_SET_CLOCK, .clock_id = clock);
}

static inline int arm_at(int fd, uint32_t id, uint64_t deadline)
{
	return ARM(fd, .id = id, .deadline_ns = deadline, .cookie = id);
}

static inline int arm_in(int fd, uint32_t id, uint64_t delay)
{
	return ARM(fd, .id = id, .flags = KTWHEEL_ARM_RELATIVE,
		   .deadline_ns = delay, .cookie = id);
}

static inline int cancel(int fd, uint32_t id)
{
	return CALL(fd, CANCEL, &id);
}

/* Arms ids from @first on as @model, the n-th of them n * @step later. */
static inline int arm_many(int fd, uint32_t first, uint32_t count,
			   struct ktwheel_op model, uint64_t step)
{
	struct ktwheel_op ops[1000];
	struct ktwheel_batch batch = { .ops = (uintptr_t)ops };
	uint32_t n = 0;
	int err = 0;

	while (n < count && !err) {
		for (batch.count = 0; batch.count < 1000 && n < count; n++) {
			model.id = first + n;
			model.cookie = first + n;
			ops[batch.count++] = model;
			model.deadline_ns += step;
		}
		err = CALL(fd, BATCH, &batch);
	}
	return err;
}

/* Returns how many records there were by @until. */
static inline int wait_for(int fd, struct ktwheel_record *records, int max,
			   uint64_t until)
{
	struct ktwheel_wait wait = {
		.records = (uintptr_t)records,
		.max_records = max,
		.until_ns = until,
	};

	return CALL(fd, WAIT, &wait);
}

/* Blocks for one record. On failure its id is all ones. */
static inline struct ktwheel_record read_one(int fd)
{
	struct ktwheel_record record;

	if (read(fd, &record, RECORD) != RECORD)
		record.id = UINT32_MAX;
	return record;
}

static inline bool nothing_due(int fd)
{
	return wait_for(fd, &(struct ktwheel_record){ 0 }, 1, 0) == 0;
}

static inline int state_of(int fd, uint32_t id)
{
	struct ktwheel_query query = { .id = id };

	return CALL(fd, QUERY, &query) ?: (int)query.state;
}

static inline struct ktwheel_stats stats_of(int fd)
{
	struct ktwheel_stats stats;

	if (CALL(fd, STATS, &stats))
		abort();
	return stats;
}

static inline struct ktwheel_info info_of(int fd)
{
	struct ktwheel_info info;

	if (CALL(fd, INFO, &info))
		abort();
	return info;
}

/* The function of a thread that is lent to the wheel @fd. */
static inline void *drive(void *fd)
{
	return (void *)CALL((long)fd, DRIVE, 0);
}

static inline void *map_shared(int fd, size_t size, off_t offset)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			    offset);

	return memory == MAP_FAILED ? NULL : memory;
}

/* Returns @size writable bytes with an inaccessible page right after them. */
static inline void *before_a_hole(size_t size)
{
	size_t room = (size + PAGE - 1) / PAGE * PAGE;
	char *memory = mmap(NULL, room + PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(memory + room, PAGE, PROT_NONE);
	return memory + room - size;
}

#endif /* SELFTESTS_CALLS_H */
