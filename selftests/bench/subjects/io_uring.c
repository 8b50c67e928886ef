// SPDX-License-Identifier: GPL-2.0-only
/* io_uring time-outs, submitted in batches and moved in place. */
#include <liburing.h>

#include "../subject.h"

#define ENTRIES 256

/* The tag of an update or a removal. It has a completion only if it fails. */
#define CONTROL UINT64_MAX

static struct timer {
	uint64_t deadline; /* 0 unless it is pending */
	uint32_t generation;
} * timers;

static struct io_uring ring;
static struct __kernel_timespec times[ENTRIES];
static unsigned int queued;

static int uring_open(const struct setup *setup)
{
	timers = calloc(setup->timers, sizeof(*timers));
	if (!timers)
		return -ENOMEM;
	return io_uring_queue_init(ENTRIES, &ring,
				   IORING_SETUP_SINGLE_ISSUER |
					   IORING_SETUP_DEFER_TASKRUN);
}

static uint64_t tag(uint32_t id)
{
	return (uint64_t)timers[id].generation << 32 | id;
}

static struct __kernel_timespec *queue_time(uint64_t ns)
{
	times[queued] = (struct __kernel_timespec){ ns / SEC, ns % SEC };
	return &times[queued++];
}

static void queue_timeout(uint32_t id)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	io_uring_prep_timeout(sqe, queue_time(timers[id].deadline), 0,
			      IORING_TIMEOUT_ABS);
	sqe->user_data = tag(id);
}

/*
 * Delivers the time-outs that have completed, and submits again any whose update
 * came too late. It leaves room in the submission queue for one more entry.
 */
static void reap(void)
{
	struct io_uring_cqe *cqe;
	uint64_t now = now_ns();

	queued = 0;
	while (queued < ENTRIES - 1 && !io_uring_peek_cqe(&ring, &cqe)) {
		uint64_t data = cqe->user_data;
		uint32_t id = data;

		io_uring_cqe_seen(&ring, cqe);
		if (data == CONTROL || data != tag(id))
			continue;
		if (timers[id].deadline > now) {
			queue_timeout(id);
		} else {
			timers[id].deadline = 0;
			expired(id);
		}
	}
}

static int uring_flush(void)
{
	int err = io_uring_submit_and_get_events(&ring);

	if (err < 0)
		return err;
	reap();
	return 0;
}

static void make_control(struct io_uring_sqe *sqe)
{
	sqe->user_data = CONTROL;
	sqe->flags |= IOSQE_CQE_SKIP_SUCCESS;
}

static int uring_arm(uint32_t id, uint64_t deadline)
{
	bool pending = timers[id].deadline;

	timers[id].deadline = deadline;
	if (pending) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

		io_uring_prep_timeout_update(sqe, queue_time(deadline), tag(id),
					     IORING_TIMEOUT_ABS);
		make_control(sqe);
	} else {
		queue_timeout(id);
	}
	return queued == ENTRIES ? uring_flush() : 0;
}

static int uring_cancel(uint32_t id)
{
	struct io_uring_sqe *sqe;

	if (!timers[id].deadline)
		return 0;
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_timeout_remove(sqe, tag(id), 0);
	make_control(sqe);
	timers[id].deadline = 0;
	timers[id].generation++;
	return ++queued == ENTRIES ? uring_flush() : 0;
}

static int uring_wait(uint64_t until)
{
	uint64_t ns = time_between(now_ns(), until);
	struct __kernel_timespec left = { ns / SEC, ns % SEC };
	struct io_uring_cqe *cqe;
	int err = queued ? uring_flush() : 0;

	if (!err)
		err = io_uring_submit_and_wait_timeout(&ring, &cqe, 1,
						       until == NEVER ? NULL :
									&left,
						       NULL);
	if (err < 0 && err != -ETIME)
		return err;
	if (io_uring_sq_ready(&ring))
		return uring_flush();
	reap();
	return 0;
}

SUBJECT(uring, .name = "io_uring", .suits = FOR_WAITING,
	.summary = "time-outs through liburing, 256 a submission",
	.heavy = true, .open = uring_open, .arm = uring_arm,
	.cancel = uring_cancel, .flush = uring_flush, .wait = uring_wait);
