// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the device costs in real time, in User-Mode Linux. A system call there takes
 * many microseconds, so this thread plays the process: it borrows an address space and
 * calls the file's operations directly. Only those calls and the interrupts are timed.
 */
#include <linux/fs.h>
#include <linux/kthread.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/uaccess.h>

#include "bench.h"

#define BATCH KTWHEEL_QUEUE_ENTRIES
#define TICK_GRAIN ilog2(KTWHEEL_TICK_DEFAULT_NS)

/* The process takes its expiries whenever about this many have gathered. */
#define TURN 100

static struct file *file;
static struct ktwheel_queues __user *queues;
static struct ktwheel_shared_timer __user *shared_timers;
static struct {
	char argument[128];
	struct ktwheel_op ops[BATCH];
	struct ktwheel_record records[BATCH];
} __user *buffers;

/* The time in ioctls, and the first error of any call or copy. */
static u64 ioctl_ns;
static int error;

static long checked(long result)
{
	if (IS_ERR_VALUE(result) && !error)
		error = result;
	return result;
}

static void put(void __user *to, const void *from, size_t size)
{
	checked(copy_to_user(to, from, size) ? -EFAULT : 0);
}

static void get(void *to, const void __user *from, size_t size)
{
	checked(copy_from_user(to, from, size) ? -EFAULT : 0);
}

static void __user *map(struct file *from, size_t size, unsigned long offset)
{
	return (void __user *)checked(
		vm_mmap(from, 0, size, PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_POPULATE, offset));
}

static long call(unsigned int command, const void *argument)
{
	unsigned long address = argument ? (unsigned long)buffers : 0;
	long result;

	put(buffers, argument, _IOC_SIZE(command));
	ioctl_ns -= bench_cpu_ns();
	result = file->f_op->unlocked_ioctl(file, command, address);
	ioctl_ns += bench_cpu_ns();
	return checked(result);
}

static void note_expiry(u32 id, u64 fired_ns)
{
	if (!checked(id < bench_timers && fired_ns ? 0 : -EPROTO))
		bench_note_expiry(bench_items[id], fired_ns);
}

static void plain_arm(const struct call *calls, u32 count)
{
	struct ktwheel_batch batch = { .ops = (uintptr_t)buffers->ops,
				       .count = count };
	u32 i;

	for (i = 0; i < count; i++) {
		struct ktwheel_op op = { .id = calls[i].item->id,
					 .deadline_ns = calls[i].time };

		put(&buffers->ops[i], &op, sizeof(op));
	}
	call(KTWHEEL_IOC_BATCH, &batch);
}

static void plain_take(void)
{
	struct ktwheel_wait wait = { .records = (uintptr_t)buffers->records,
				     .max_records = BATCH };
	struct ktwheel_record record;
	long count, i;

	do {
		count = call(KTWHEEL_IOC_WAIT, &wait);
		for (i = 0; i < count; i++) {
			get(&record, &buffers->records[i], sizeof(record));
			note_expiry(record.id, record.fired_ns);
		}
	} while (count == BATCH);
}

static void shared_arm(const struct call *calls, u32 count)
{
	static u32 tail;

	for (; count--; calls++) {
		struct ktwheel_arm_entry entry = { calls->item->id,
						   TICK_GRAIN };

		put(&shared_timers[entry.id].deadline_ns, &calls->time,
		    sizeof(u64));
		put(&queues->arms[tail++ % BATCH], &entry, sizeof(entry));
	}
	put(&queues->arm_tail, &tail, sizeof(tail));
	call(KTWHEEL_IOC_DRAIN, &(u64){ KTWHEEL_NEVER });
}

static void shared_take(void)
{
	struct ktwheel_expiry_entry entry;
	u32 tail, backlog;
	static u32 head;

	do {
		get(&backlog, &queues->backlog, sizeof(backlog));
		get(&tail, &queues->expiry_tail, sizeof(tail));
		for (; head != tail && !error; head++) {
			get(&entry, &queues->expiries[head % BATCH],
			    sizeof(entry));
			note_expiry(entry.id, entry.fired_ns);
		}
		put(&queues->expiry_head, &head, sizeof(head));
		if (backlog)
			call(KTWHEEL_IOC_COLLECT,
			     &(struct ktwheel_collect){ 0 });
	} while (backlog && !error);
}

static void time_life(struct mm_struct *mm, bool shared)
{
	u64 arm, passes = 0;
	u32 i;

	bench_plan(LIFE_FIRST_NS, LIFE_SPAN_NS);
	bench_expect_expiries();
	ioctl_ns = 0;
	for (i = 0; i < bench_timers; i += BATCH)
		(shared ? shared_arm : plain_arm)(bench_calls + i,
						  min(bench_timers - i, BATCH));
	arm = ioctl_ns;
	while (bench_waiting() && !error) {
		/* An address space would add a call to the host to each interrupt. */
		kthread_unuse_mm(mm);
		passes += bench_pass_time(LIFE_SPAN_NS * TURN / bench_timers);
		kthread_use_mm(mm);
		(shared ? shared_take : plain_take)();
	}
	bench_report_each("arm", arm);
	bench_report_each("expire", passes);
	bench_report_each("read", ioctl_ns - arm);
	bench_report_each("life", passes + ioctl_ns);
	checked(bench_check_expiries());
}

/* The mappings stay until the process that owns @mm ends. */
int bench_device(const char *name, struct mm_struct *mm)
{
	bool shared = !strcmp(name, "ktwheel-shared");
	int round;

	if (!shared && strcmp(name, "ktwheel-ioctl"))
		return -EINVAL;
	file = filp_open(KTWHEEL_DEVICE, O_RDWR, 0);
	if (IS_ERR(file))
		return PTR_ERR(file);
	kthread_use_mm(mm);
	buffers = map(NULL, sizeof(*buffers), 0);
	if (shared)
		call(KTWHEEL_IOC_SHARE, NULL);
	call(KTWHEEL_IOC_RESERVE,
	     &(struct ktwheel_reserve){ .count = bench_timers });
	if (shared) {
		queues = map(file, sizeof(*queues), KTWHEEL_MAP_QUEUES);
		shared_timers = map(file, bench_timers * sizeof(*shared_timers),
				    KTWHEEL_MAP_TIMERS);
	}
	for (round = 0; round < ROUNDS && !error; round++)
		time_life(mm, shared);
	kthread_unuse_mm(mm);
	filp_close(file, NULL);
	return error;
}
