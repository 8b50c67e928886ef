/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The interface of /dev/ktwheel; see ktwheel(4).
 *
 * Every structure has one layout for 32-bit and 64-bit programs. Times are
 * nanoseconds on the wheel's clock, as the time namespace of the process that
 * opened it sees them. Reserved fields are zero on output. A call fails with
 * EINVAL if an input that is described as zero or as reserved is not zero.
 */
#ifndef _UAPI_LINUX_KTWHEEL_H
#define _UAPI_LINUX_KTWHEEL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KTWHEEL_DEVICE "/dev/ktwheel"

/* A time that never comes. Any deadline from INT64_MAX upwards counts as this. */
#define KTWHEEL_NEVER 0xffffffffffffffffULL

#define KTWHEEL_TICK_MIN_NS 1000
#define KTWHEEL_TICK_MAX_NS 1000000000
#define KTWHEEL_TICK_DEFAULT_NS 100000

#define KTWHEEL_BUDGET_MIN 16
#define KTWHEEL_BUDGET_MAX 4096
#define KTWHEEL_BUDGET_DEFAULT 128

/**
 * struct ktwheel_record - one expiry, as read() returns it
 * @id: the timer
 * @reserved: zero
 * @cookie: the value given when it was armed
 * @deadline_ns: its deadline; if periodic, that of the latest period counted
 * @fired_ns: when the wheel found it due; never before @deadline_ns
 * @count: the periods that have ended since its last record; 1 for a one-shot
 */
struct ktwheel_record {
	__u32 id;
	__u32 reserved;
	__aligned_u64 cookie;
	__aligned_u64 deadline_ns;
	__aligned_u64 fired_ns;
	__aligned_u64 count;
};

#define KTWHEEL_OP_ARM 0
#define KTWHEEL_OP_CANCEL 1

#define KTWHEEL_ARM_RELATIVE (1U << 0)
#define KTWHEEL_ARM_EXACT (1U << 1)

/**
 * struct ktwheel_op - an arm or a cancel
 * @id: the timer; any number below the wheel's capacity
 * @opcode: %KTWHEEL_OP_ARM, which is zero, or %KTWHEEL_OP_CANCEL, for which
 *	all the fields below are zero
 * @flags: %KTWHEEL_ARM_RELATIVE counts @deadline_ns from now.
 *	%KTWHEEL_ARM_EXACT does not round it up to the tick.
 * @deadline_ns: when to fire; a time that has passed is due now
 * @period_ns: the time between expiries, or 0 for a one-shot
 * @slack_ns: how much later it may fire, to share a wake-up with others
 * @cookie: any value, returned in its records
 */
struct ktwheel_op {
	__u32 id;
	__u16 opcode;
	__u16 flags;
	__aligned_u64 deadline_ns;
	__aligned_u64 period_ns;
	__aligned_u64 slack_ns;
	__aligned_u64 cookie;
};

/**
 * struct ktwheel_batch - operations to apply in order
 * @ops: address of @count of &struct ktwheel_op
 * @results: 0, or the address of @count bytes. Each operation applied sets its
 *	byte to 1 if the timer was pending, else to 0.
 * @count: the number of operations
 * @done: out: how many were applied. After an error it is the index of the
 *	operation at fault; neither that one nor any later one was applied.
 * @reserved: zero
 */
struct ktwheel_batch {
	__aligned_u64 ops;
	__aligned_u64 results;
	__u32 count;
	__u32 done;
	__aligned_u64 reserved;
};

#define KTWHEEL_WAIT_SPIN (1U << 0)

/**
 * struct ktwheel_wait - submit, wait and collect in one call
 * @batch: operations to apply first; all zero for none
 * @records: address of room for @max_records of &struct ktwheel_record
 * @max_records: at least 1
 * @flags: %KTWHEEL_WAIT_SPIN waits on the CPU instead of sleeping, which saves
 *	the interrupt and the wake-up.
 * @until_ns: when to stop waiting; 0 not to wait, %KTWHEEL_NEVER for no limit
 * @due_by_ns: 0, or a time after which deadlines and periods are left for a
 *	later call. With the @now_ns of an earlier call it continues that call,
 *	so that no period is reported twice in one round. The call then does
 *	not wait.
 * @now_ns: out: the time up to which this call collected
 * @reserved: zero
 */
struct ktwheel_wait {
	struct ktwheel_batch batch;
	__aligned_u64 records;
	__u32 max_records;
	__u32 flags;
	__aligned_u64 until_ns;
	__aligned_u64 due_by_ns;
	__aligned_u64 now_ns;
	__aligned_u64 reserved;
};

#define KTWHEEL_SET_TICK (1U << 0)
#define KTWHEEL_SET_CLOCK (1U << 1)
#define KTWHEEL_SET_CAPACITY (1U << 2)
#define KTWHEEL_SET_BUDGET (1U << 3)

/**
 * struct ktwheel_config - settings to change
 * @set: which of the fields below to apply: %KTWHEEL_SET_CLOCK,
 *	%KTWHEEL_SET_TICK, %KTWHEEL_SET_CAPACITY, %KTWHEEL_SET_BUDGET. The others
 *	are zero.
 * @clock_id: %CLOCK_MONOTONIC, %CLOCK_BOOTTIME, %CLOCK_TAI or %CLOCK_REALTIME
 * @tick_ns: 1 microsecond to 1 second; rounded down to a power of two
 * @capacity: ids run from 0 to @capacity - 1
 * @budget: timers handled in one pass with interrupts off, 16 to 4096. More
 *	than the module's parameter of that name needs %CAP_SYS_NICE.
 * @reserved: zero
 */
struct ktwheel_config {
	__u32 set;
	__s32 clock_id;
	__aligned_u64 tick_ns;
	__u32 capacity;
	__u32 budget;
	__aligned_u64 reserved[3];
};

#define KTWHEEL_FEATURE_EXACT (1ULL << 0)
#define KTWHEEL_FEATURE_SLACK (1ULL << 1)
#define KTWHEEL_FEATURE_WAIT (1ULL << 2)
#define KTWHEEL_FEATURE_STATS (1ULL << 5)
#define KTWHEEL_FEATURE_SHARED (1ULL << 6)
#define KTWHEEL_FEATURE_DRIVER (1ULL << 7)
#define KTWHEEL_FEATURE_WALL_CLOCKS (1ULL << 8)
#define KTWHEEL_FEATURE_TRIM (1ULL << 9)
#define KTWHEEL_FEATURE_ALARM (1ULL << 10)

/**
 * struct ktwheel_info - features, settings and limits
 * @features: the KTWHEEL_FEATURE bits of what this module can do
 * @now_ns: the time on the wheel's clock
 * @tick_ns: the tick in use
 * @clock_id: the clock in use
 * @capacity: the capacity in use
 * @budget: the pass budget in use
 * @max_capacity: the largest capacity this wheel can be given
 * @max_user_wheels: how many wheels one user may have open
 * @user_wheels: how many this wheel's owner has
 * @max_user_bytes: how much kernel memory one user's wheels may take
 * @user_bytes: how much the owner's take
 * @reserved: zero
 */
struct ktwheel_info {
	__aligned_u64 features;
	__aligned_u64 now_ns;
	__aligned_u64 tick_ns;
	__s32 clock_id;
	__u32 capacity;
	__u32 budget;
	__u32 max_capacity;
	__u32 max_user_wheels;
	__u32 user_wheels;
	__aligned_u64 max_user_bytes;
	__aligned_u64 user_bytes;
	__aligned_u64 reserved[8];
};

/**
 * struct ktwheel_reserve - ids to allocate memory for
 * @first_id: the first of them
 * @count: how many
 * @flags: none is defined; zero
 * @reserved: zero
 */
struct ktwheel_reserve {
	__u32 first_id;
	__u32 count;
	__u32 flags;
	__u32 reserved;
};

/**
 * struct ktwheel_trim - ids whose memory to give back, if they are idle
 * @first_id: the first of them
 * @count: how many; the range may go beyond the capacity
 * @reserved: zero
 *
 * A page of shared timers goes too, unless it is in some process's page tables.
 * Touching it then raises SIGBUS, until its ids are reserved again.
 */
struct ktwheel_trim {
	__u32 first_id;
	__u32 count;
	__aligned_u64 reserved;
};

#define KTWHEEL_TIMER_IDLE 0
#define KTWHEEL_TIMER_ARMED 1
#define KTWHEEL_TIMER_READY 2

/**
 * struct ktwheel_query - the state of one timer
 * @id: the timer; the only input
 * @state: %KTWHEEL_TIMER_IDLE, with the fields below zero, %KTWHEEL_TIMER_ARMED,
 *	or %KTWHEEL_TIMER_READY when its record waits to be read
 * @deadline_ns: its deadline, as of when the kernel last read it
 * @period_ns: its period
 * @cookie: its cookie
 * @reserved: zero
 */
struct ktwheel_query {
	__u32 id;
	__u32 state;
	__aligned_u64 deadline_ns;
	__aligned_u64 period_ns;
	__aligned_u64 cookie;
	__aligned_u64 reserved[2];
};

#define KTWHEEL_LATENESS_BUCKETS 32

/**
 * struct ktwheel_stats - counters of one wheel since it was opened
 * @live: timers pending now, the ready ones included
 * @ready: timers whose records wait to be read
 * @arms: arms and re-arms
 * @cancels: cancels that found the timer pending, and cancelled shared timers that
 *	were dropped
 * @expiries: times that a timer fell due
 * @moves: times that a cascade or a postponement moved a timer
 * @passes: passes over the wheel
 * @passes_over_budget: passes that left work for another
 * @interrupts: times that the wheel's hrtimer, or that of its alarm, ran
 * @bytes: kernel memory that the wheel holds
 * @reserved: zero
 * @lateness: expiries by the time from deadline to firing. Bucket n counts
 *	those of n significant bits of nanoseconds; the last also all longer ones.
 */
struct ktwheel_stats {
	__aligned_u64 live;
	__aligned_u64 ready;
	__aligned_u64 arms;
	__aligned_u64 cancels;
	__aligned_u64 expiries;
	__aligned_u64 moves;
	__aligned_u64 passes;
	__aligned_u64 passes_over_budget;
	__aligned_u64 interrupts;
	__aligned_u64 bytes;
	__aligned_u64 reserved[6];
	__aligned_u64 lateness[KTWHEEL_LATENESS_BUCKETS];
};

/*
 * Offsets for mmap() on a shared wheel. Timer n is at KTWHEEL_MAP_TIMERS plus n
 * times the size of struct ktwheel_shared_timer.
 */
#define KTWHEEL_MAP_QUEUES 0
#define KTWHEEL_MAP_TIMERS 0x100000

/**
 * struct ktwheel_shared_timer - a timer of a shared wheel
 * @deadline_ns: written by the process: when it fires, or %KTWHEEL_NEVER
 * @filed_ns: written by the kernel: when it will read @deadline_ns at the
 *	latest, or %KTWHEEL_NEVER
 *
 * Both start as %KTWHEEL_NEVER.
 */
struct ktwheel_shared_timer {
	__aligned_u64 deadline_ns;
	__aligned_u64 filed_ns;
};

#define KTWHEEL_GRAIN_MAX 63

/**
 * struct ktwheel_arm_entry - a timer for the kernel to file anew
 * @id: the timer. If it is not reserved, the entry is skipped and counted as rejected.
 * @grain: from now on its deadlines are rounded up to a multiple of 2 to this
 *	power, at most %KTWHEEL_GRAIN_MAX. The power of the wheel's tick is the
 *	cheapest, 0 makes the timer exact, and more gives it slack.
 */
struct ktwheel_arm_entry {
	__u32 id;
	__u32 grain;
};

#define KTWHEEL_NO_TIMER 0xffffffffU

/**
 * struct ktwheel_expiry_entry - a timer that the kernel found due, and no longer files
 * @id: the timer, or %KTWHEEL_NO_TIMER after %KTWHEEL_IOC_NOTIFY
 * @reserved: zero
 * @fired_ns: when the kernel found it due
 */
struct ktwheel_expiry_entry {
	__u32 id;
	__u32 reserved;
	__aligned_u64 fired_ns;
};

#define KTWHEEL_QUEUE_ENTRIES 256
#define KTWHEEL_UPCOMING_MAX 8

#define KTWHEEL_QUEUES_PATIENT (1U << 0)

/* The value of look_ns during a pass, when the time of the next is not yet known. */
#define KTWHEEL_LOOKING 0ULL

/**
 * struct ktwheel_queues - what a process and its shared wheel tell each other
 * @arm_tail: how many entries the process has ever added to @arms
 * @expiry_head: how many it has taken from @expiries
 * @flags: %KTWHEEL_QUEUES_PATIENT is a hint that has no effect
 * @reserved0: zero
 * @arm_head: how many the kernel has taken from @arms
 * @expiry_tail: how many it has added to @expiries
 * @look_ns: the time of the kernel's next pass, in which it takes @arms and
 *	expires timers without being called; or %KTWHEEL_NEVER or %KTWHEEL_LOOKING.
 *	Every timer that was filed for an earlier time has expired.
 * @backlog: 1 if due timers are waiting for room in @expiries, else 0. They may
 *	wait, whatever @look_ns says, until the process calls.
 * @upcoming_count: how many ids @upcoming has, which is always 0
 * @upcoming_ns: always %KTWHEEL_NEVER, which means that there is no such list
 * @upcoming: unused
 * @rejected: how many of @arms it has skipped as invalid or not reserved
 * @reached_ns: every timer that was filed for an earlier tick has been added to
 *	@expiries, even if there is a backlog or @look_ns has passed
 * @notices: how many times another module has asked for the process's attention. Each
 *	makes sure that @expiries is not empty, so read this after emptying that.
 * @reserved1: zero
 * @arms: entry n is at n modulo %KTWHEEL_QUEUE_ENTRIES
 * @expiries: likewise
 *
 * The process writes @arm_tail, @expiry_head, @flags and @arms, and the kernel the rest.
 */
struct ktwheel_queues {
	__u32 arm_tail;
	__u32 expiry_head;
	__u32 flags;
	__u32 reserved0[13];
	__u32 arm_head;
	__u32 expiry_tail;
	__aligned_u64 look_ns;
	__u32 backlog;
	__u32 upcoming_count;
	__aligned_u64 upcoming_ns;
	__u32 upcoming[KTWHEEL_UPCOMING_MAX];
	__aligned_u64 rejected;
	__aligned_u64 reached_ns;
	__aligned_u64 notices;
	__aligned_u64 reserved1[13];
	struct ktwheel_arm_entry arms[KTWHEEL_QUEUE_ENTRIES];
	struct ktwheel_expiry_entry expiries[KTWHEEL_QUEUE_ENTRIES];
};

#define KTWHEEL_COLLECT_REST (1U << 1)

/**
 * struct ktwheel_collect - bring a shared wheel up to date, and wait for it
 * @until_ns: when to stop waiting; 0 not to wait, %KTWHEEL_NEVER for no limit
 * @flags: %KTWHEEL_WAIT_SPIN is as for &struct ktwheel_wait.
 *	%KTWHEEL_COLLECT_REST is a hint that has no effect.
 * @reserved0: zero
 * @now_ns: out: the time up to which this call expired timers
 * @reserved: zero
 */
struct ktwheel_collect {
	__aligned_u64 until_ns;
	__u32 flags;
	__u32 reserved0;
	__aligned_u64 now_ns;
	__aligned_u64 reserved;
};

/*
 * On success CANCEL returns 1 if the timer was pending and 0 if not, CANCEL_ALL
 * the number that were, WAIT the number of records, and COLLECT 1 if the expiry
 * queue had no room for all that was due. The others return 0.
 *
 * The argument of SHARE, NOTIFY, DRIVE and DISMISS is reserved. The time that DRAIN
 * is given is a hint that has no effect.
 */
#define KTWHEEL_IOC_MAGIC 0xD7

#define KTWHEEL_IOC_INFO _IOR(KTWHEEL_IOC_MAGIC, 0, struct ktwheel_info)
#define KTWHEEL_IOC_CONFIGURE _IOW(KTWHEEL_IOC_MAGIC, 1, struct ktwheel_config)
#define KTWHEEL_IOC_RESERVE _IOW(KTWHEEL_IOC_MAGIC, 2, struct ktwheel_reserve)
#define KTWHEEL_IOC_ARM _IOW(KTWHEEL_IOC_MAGIC, 3, struct ktwheel_op)
#define KTWHEEL_IOC_CANCEL _IOW(KTWHEEL_IOC_MAGIC, 4, __u32)
#define KTWHEEL_IOC_BATCH _IOWR(KTWHEEL_IOC_MAGIC, 5, struct ktwheel_batch)
#define KTWHEEL_IOC_WAIT _IOWR(KTWHEEL_IOC_MAGIC, 6, struct ktwheel_wait)
#define KTWHEEL_IOC_QUERY _IOWR(KTWHEEL_IOC_MAGIC, 7, struct ktwheel_query)
#define KTWHEEL_IOC_NEXT _IOR(KTWHEEL_IOC_MAGIC, 8, __u64)
#define KTWHEEL_IOC_CANCEL_ALL _IO(KTWHEEL_IOC_MAGIC, 9)
#define KTWHEEL_IOC_DRAIN _IOW(KTWHEEL_IOC_MAGIC, 10, __u64)
#define KTWHEEL_IOC_STATS _IOR(KTWHEEL_IOC_MAGIC, 11, struct ktwheel_stats)
#define KTWHEEL_IOC_SHARE _IO(KTWHEEL_IOC_MAGIC, 12)
#define KTWHEEL_IOC_COLLECT _IOWR(KTWHEEL_IOC_MAGIC, 13, struct ktwheel_collect)
#define KTWHEEL_IOC_NOTIFY _IO(KTWHEEL_IOC_MAGIC, 14)
#define KTWHEEL_IOC_DRIVE _IO(KTWHEEL_IOC_MAGIC, 15)
#define KTWHEEL_IOC_DISMISS _IO(KTWHEEL_IOC_MAGIC, 16)
#define KTWHEEL_IOC_TRIM _IOW(KTWHEEL_IOC_MAGIC, 17, struct ktwheel_trim)
#define KTWHEEL_IOC_ALARM _IOW(KTWHEEL_IOC_MAGIC, 18, __u64)

#endif /* _UAPI_LINUX_KTWHEEL_H */
