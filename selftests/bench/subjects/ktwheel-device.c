// SPDX-License-Identifier: GPL-2.0-only
/* /dev/ktwheel without the library, by batches and the wait ioctl. */
#include <fcntl.h>
#include <linux/ktwheel.h>
#include <sys/ioctl.h>

#include "../subject.h"

#define BATCH_OPS 256
#define RECORDS 256

static int fd;
static uint32_t exact_id, queued;
static struct ktwheel_op queue[BATCH_OPS];
static struct ktwheel_record records[RECORDS];

static int device_open(const struct setup *setup)
{
	struct ktwheel_config config = {
		.set = KTWHEEL_SET_TICK,
		.tick_ns = TICK_NS,
	};
	struct ktwheel_reserve range = { .count = setup->timers };
	struct ktwheel_info info;

	exact_id = setup->exact_probe ? PROBE : UINT32_MAX;
	fd = open(KTWHEEL_DEVICE, O_RDWR);
	if (fd < 0 || ioctl(fd, KTWHEEL_IOC_CONFIGURE, &config) ||
	    ioctl(fd, KTWHEEL_IOC_INFO, &info))
		return -errno;
	if (setup->timers > info.capacity)
		return -E2BIG;
	return range.count ? or_errno(ioctl(fd, KTWHEEL_IOC_RESERVE, &range)) :
			     0;
}

static int batch_flush(void)
{
	struct ktwheel_batch batch = { (uintptr_t)queue, .count = queued };

	queued = 0;
	return batch.count ? or_errno(ioctl(fd, KTWHEEL_IOC_BATCH, &batch)) : 0;
}

static int batch_add(uint32_t id, uint16_t opcode, uint16_t flags,
		     uint64_t deadline)
{
	struct ktwheel_op *op = &queue[queued++];

	op->id = id;
	op->opcode = opcode;
	op->flags = flags;
	op->deadline_ns = deadline;
	return queued == BATCH_OPS ? batch_flush() : 0;
}

static int batch_arm(uint32_t id, uint64_t deadline)
{
	return batch_add(id, KTWHEEL_OP_ARM,
			 id == exact_id ? KTWHEEL_ARM_EXACT : 0, deadline);
}

static int batch_cancel(uint32_t id)
{
	return batch_add(id, KTWHEEL_OP_CANCEL, 0, 0);
}

static int batch_wait(uint64_t until)
{
	struct ktwheel_wait wait = {
		.batch = { queued ? (uintptr_t)queue : 0, .count = queued },
		.records = (uintptr_t)records,
		.max_records = RECORDS,
		.until_ns = until,
	};
	long count, i;

	queued = 0;
	count = ioctl(fd, KTWHEEL_IOC_WAIT, &wait);
	if (count < 0)
		return errno == EAGAIN ? 0 : -errno;
	for (i = 0; i < count; i++)
		expired(records[i].id);
	return 0;
}

SUBJECT(batched, .name = "ktwheel-batch",
	.suits = FOR_COSTS | FOR_PROBE | FOR_CASCADE,
	.summary = "the device, with 256 operations an ioctl",
	.open = device_open, .arm = batch_arm, .cancel = batch_cancel,
	.flush = batch_flush, .wait = batch_wait);
