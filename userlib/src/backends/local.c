// SPDX-License-Identifier: MIT
/*
 * The module's wheel in user space: over a timerfd, or on the manual clock,
 * where an eventfd stands in for it.
 */
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "../internal.h"

/* No interrupts are off here, so a pass can be longer than in the kernel. */
#define DEFAULT_BUDGET 512

/* How soon a caller of ktw_next() is asked back for an unfinished cascade. */
#define CASCADE_PAUSE_NS (50 * KTW_USEC)

struct local {
	uint64_t alarm; /* when the descriptor becomes, or became, readable */
	uint64_t word; /* shared by all timers; the wheel looks at them instead */
	struct ktwheel_wheel wheel;
};

static struct ktwheel_wheel *timers_of(const struct ktw *wheel)
{
	return &((struct local *)wheel->state)->wheel;
}

static struct timer *timer_of_node(struct ktwheel_node *node)
{
	return (struct timer *)((char *)node - offsetof(struct timer, node));
}

static bool is_manual(const struct ktw *wheel)
{
	return wheel->info.backend == KTW_BACKEND_MANUAL;
}

static uint64_t local_now(struct ktw *wheel)
{
	return min_u64(ktw_now(wheel), KTWHEEL_END_OF_TIME - 1);
}

u64 ktwheel_node_revise(struct ktwheel_node *node)
{
	struct timer *timer = timer_of_node(node);

	if (timer_pending(timer))
		return timer->deadline;
	timer_set_state(timer, TIMER_IDLE);
	return KTWHEEL_WORD_CANCELLED;
}

static int set_timerfd(int fd, uint64_t when)
{
	/* Where time_t has 32 bits, 68 years of uptime are as good as never. */
	struct itimerspec value = { 0 };

	if (when / KTW_SEC < INT32_MAX) {
		value.it_value.tv_sec = (time_t)(when / KTW_SEC);
		value.it_value.tv_nsec = (long)(when ? when % KTW_SEC : 1);
	}
	return timerfd_settime(fd, TFD_TIMER_ABSTIME, &value, NULL);
}

/* Makes the descriptor readable at @when, and not before. */
static int set_alarm(struct ktw *wheel, uint64_t when)
{
	struct local *local = wheel->state;
	eventfd_t count;
	int ret;

	if (is_manual(wheel))
		when = when <= local_now(wheel) ? 0 : KTW_NEVER;
	/* A cascade that is still unfinished needs a new edge. */
	if (when == local->alarm && (!when || when > local->wheel.clock))
		return 0;

	local->alarm = when;
	wheel->syscalls++;
	if (!is_manual(wheel))
		ret = set_timerfd(wheel->fd, when);
	else if (when)
		ret = eventfd_read(wheel->fd, &count);
	else
		ret = eventfd_write(wheel->fd, 1);
	return ret ? -errno : 0;
}

/* Does one pass. With no real time to keep, the manual clock does them all. */
static void advance(struct ktw *wheel, uint64_t now)
{
	struct ktwheel_wheel *timers = timers_of(wheel);

	while (now >= timers->next) {
		ktwheel_wheel_advance(timers, now, (int)wheel->info.budget);
		if (!is_manual(wheel))
			break;
	}
}

static uint64_t next_work(struct ktw *wheel)
{
	const struct ktwheel_wheel *timers = timers_of(wheel);

	return timers->stats.ready ? 0 : timers->next;
}

static int local_settle(struct ktw *wheel)
{
	if (is_manual(wheel))
		advance(wheel, local_now(wheel));
	return wheel->watched ? set_alarm(wheel, next_work(wheel)) : 0;
}

static void local_close(struct ktw *wheel)
{
}

static int local_attach(struct ktw *wheel, struct timer *timer)
{
	timer->word = &((struct local *)wheel->state)->word;
	timer->node.id = timer->id;
	return 0;
}

static int local_file(struct ktw *wheel, struct timer *timer)
{
	struct local *local = wheel->state;
	struct ktwheel_node *node = &timer->node;
	bool lazy = timer->state == TIMER_POSTPONABLE;

	node->lazy = lazy;
	node->grain = ktwheel_wheel_grain(&local->wheel,
					  timer->exact || is_manual(wheel),
					  timer->slack);
	ktwheel_wheel_arm(&local->wheel, node, timer->deadline,
			  local_now(wheel));

	if (wheel->dispatching ||
	    (!is_manual(wheel) && next_work(wheel) >= local->alarm))
		return 0;
	return local_settle(wheel);
}

static void local_withdraw(struct ktw *wheel, struct timer *timer)
{
	if (ktwheel_wheel_cancel(timers_of(wheel), &timer->node) &&
	    is_manual(wheel) && !wheel->dispatching)
		local_settle(wheel);
}

static void local_cleared(struct ktw *wheel)
{
	local_settle(wheel);
}

static int collect(struct ktw *wheel, unsigned int max, uint64_t now,
		   uint64_t due_by)
{
	struct ktwheel_wheel *timers = timers_of(wheel);
	unsigned int count = 0;

	advance(wheel, now);
	while (count < max) {
		struct ktwheel_expiry expiry;
		struct ktwheel_node *node;

		node = ktwheel_wheel_first_ready(timers, due_by);
		if (!node) {
			if (timers->stats.ready || !timers->behind ||
			    timers->clock > due_by)
				break;
			advance(wheel, now);
			continue;
		}
		expiry = ktwheel_node_expiry(node, due_by);
		wheel->records[count++] = (struct ktwheel_record){
			.id = node->id,
			.cookie = timer_of_node(node)->cookie,
			.deadline_ns = expiry.deadline_ns,
			.fired_ns = expiry.fired_ns,
			.count = expiry.count,
		};
		ktwheel_wheel_deliver(timers, expiry.deadline_ns);
	}
	return (int)count;
}

static int sleep_until(struct ktw *wheel, uint64_t when)
{
	struct pollfd readable = { .fd = wheel->fd, .events = POLLIN };
	int err;

	if (is_manual(wheel) && !wheel->threads) {
		if (when >= KTWHEEL_END_OF_TIME)
			return -EDEADLK;
		wheel->manual_now = when;
		return 0;
	}
	err = set_alarm(wheel, when);
	if (err)
		return err;
	wheel->syscalls++;
	wheel_unlock(wheel);
	err = poll(&readable, 1, -1) < 0 ? -errno : 0;
	wheel_lock(wheel);
	return err;
}

static int local_fetch(struct ktw *wheel, unsigned int max, uint64_t until,
		       uint64_t *due_by)
{
	uint64_t limit = *due_by;

	for (;;) {
		uint64_t now = local_now(wheel), next;
		int ret;

		*due_by = limit ? limit : now;
		ret = collect(wheel, max, now, *due_by);
		if (ret || now >= until)
			return ret;
		next = next_work(wheel);
		if (next > now && !wheel->spinning)
			ret = sleep_until(wheel, min_u64(next, until));
		else
			wheel_yield(wheel);
		if (ret)
			return ret;
	}
}

static uint64_t local_next(struct ktw *wheel)
{
	struct ktwheel_wheel *timers = timers_of(wheel);
	uint64_t next = timers->next;

	if (is_manual(wheel))
		advance(wheel, local_now(wheel));
	if (timers->stats.ready)
		return is_manual(wheel) ? ktw_now(wheel) : timers->clock;
	if (is_manual(wheel))
		return ktwheel_wheel_next_expiry(timers);
	/* Cascades happen only in a dispatch, so the caller must wake for them. */
	if (next > timers->clock || timers->behind)
		return next;
	return min_u64(ktwheel_wheel_next_expiry(timers),
		       timers->clock + CASCADE_PAUSE_NS);
}

static int local_flush(struct ktw *wheel)
{
	return 0;
}

static int local_set_budget(struct ktw *wheel, unsigned int budget)
{
	return 0;
}

static int local_stats(struct ktw *wheel, struct ktwheel_stats *stats)
{
	*stats = timers_of(wheel)->stats;
	return 0;
}

static const struct backend local_backend = {
	.close = local_close,
	.attach = local_attach,
	.file = local_file,
	.withdraw = local_withdraw,
	.cleared = local_cleared,
	.fetch = local_fetch,
	.settle = local_settle,
	.next = local_next,
	.flush = local_flush,
	.set_budget = local_set_budget,
	.stats = local_stats,
};

int local_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct local *local;

	wheel->fd = is_manual(wheel) ?
			    eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) :
			    timerfd_create(wheel->clock,
					   TFD_CLOEXEC | TFD_NONBLOCK);
	if (wheel->fd < 0)
		return -errno;
	local = malloc(sizeof(*local));
	if (!local)
		return -ENOMEM;
	local->alarm = KTW_NEVER;
	local->word = 0;
	ktwheel_wheel_init(&local->wheel,
			   options->tick_ns ?: KTWHEEL_TICK_DEFAULT_NS,
			   local_now(wheel));
	wheel->state = local;
	wheel->backend = &local_backend;
	wheel->info.tick_ns = 1ULL << local->wheel.shift;
	wheel->info.budget = options->budget ?: DEFAULT_BUDGET;
	wheel->info.max_timers = options->max_timers ?: DEFAULT_MAX_TIMERS;
	return 0;
}

int ktw_set_time(struct ktw *wheel, uint64_t now_ns)
{
	int err = wheel_lock(wheel);

	if (err)
		return err;
	if (!is_manual(wheel)) {
		err = -EOPNOTSUPP;
	} else if (now_ns < wheel->manual_now) {
		err = -EINVAL;
	} else {
		__atomic_store_n(&wheel->manual_now, now_ns, __ATOMIC_RELAXED);
		err = local_settle(wheel);
	}
	wheel_unlock(wheel);
	return err;
}
