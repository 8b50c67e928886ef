// SPDX-License-Identifier: GPL-2.0-only
/*
 * The deadline in a datagram's slot decides when it is sent. The process may raise it at any
 * time, so a sending first replaces it by the next deadline, with a compare-and-exchange. If the
 * process's own exchange succeeds, the datagram is therefore not sent for the old deadline.
 *
 * Nothing here trusts the slot. Garbage in it only moves that datagram, and no exchange is retried.
 */
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <net/sock.h>

#include "expire.h"
#include "trace.h"

/* A timer that runs this late shows that its wheel has more work than time. */
#define BEHIND_NS (10 * NSEC_PER_MSEC)

static bool has_fixed_period(const struct datagram *datagram)
{
	return datagram->period.shortest &&
	       !schedule_has_jitter(&datagram->period);
}

void expire_begin(struct datagram *datagram, u64 deadline)
{
	const struct outbox *outbox = datagram->socket->outbox;
	u64 time = outbox_wheel_time(outbox, deadline);

	lockdep_assert_held(&outbox->lock);
	list_del_init(&datagram->pause_link);
	datagram->state = DATAGRAM_ARMED;
	/* A wheel that knows the period can set its hrtimer before the callback. */
	if (has_fixed_period(datagram))
		ktwheel_arm_every(&datagram->timer, time,
				  datagram->period.shortest);
	else
		ktwheel_arm_at(&datagram->timer, time);
}

void expire_end(struct datagram *datagram)
{
	lockdep_assert_held(&datagram->socket->outbox->lock);
	list_del_init(&datagram->pause_link);
	datagram->state = DATAGRAM_IDLE;
	ktwheel_cancel(&datagram->timer);
}

/* Adds a datagram to one of the outbox's lists. The process is told of the first. */
static void add_and_notify(struct outbox *outbox, struct list_head *link,
			   struct list_head *list)
{
	bool first = list_empty(list);

	if (list_empty(link))
		list_add_tail(link, list);
	if (first)
		ktwheel_file_notify(outbox->notify);
}

static noinline void decline(struct datagram *datagram, int reason)
{
	struct outbox *outbox = datagram->socket->outbox;

	expire_end(datagram);
	datagram->decline = reason;
	outbox->counters.declined++;
	trace_ktwheel_send_decline(datagram, reason);
	add_and_notify(outbox, &datagram->report_link, &outbox->reports);
}

static noinline void pause(struct datagram *datagram)
{
	struct outbox *outbox = datagram->socket->outbox;

	expire_end(datagram);
	datagram->state = DATAGRAM_PAUSED;
	outbox->counters.paused++;
	trace_ktwheel_send_pause(datagram);
	add_and_notify(outbox, &datagram->pause_link, &outbox->paused);
}

static noinline void report_error(struct datagram *datagram, int error,
				  u64 monotonic)
{
	struct outbox *outbox = datagram->socket->outbox;

	if (datagram->state == DATAGRAM_ARMED && datagram->reported_at &&
	    monotonic - datagram->reported_at < SCHEDULE_QUIET_NS)
		return;
	datagram->reported_at = monotonic;
	datagram->error = error;
	add_and_notify(outbox, &datagram->report_link, &outbox->reports);
}

static void count(u64 *total, __u64 *shared, u64 amount)
{
	*total += amount;
	WRITE_ONCE(*shared, READ_ONCE(*shared) + amount);
}

/*
 * A process that is killed may take seconds to write its core and free its memory. One that has
 * become another program may have other permissions.
 */
static bool owner_is_ending(const struct outbox *outbox)
{
	const struct task_struct *task = pid_task(outbox->owner, PIDTYPE_TGID);

	return !task || READ_ONCE(task->signal->flags) & SIGNAL_GROUP_EXIT ||
	       READ_ONCE(task->self_exec_id) != outbox->exec_id;
}

/* Follows a sending. A periodic timer is usually pending for the @next deadline already. */
static void go_on(struct datagram *datagram,
		  const struct ktwheel_expiry *expiry, u64 next)
{
	u64 time = outbox_wheel_time(datagram->socket->outbox, next);

	if (next == KTWHEEL_NEVER)
		expire_end(datagram);
	else if (time != expiry->deadline_ns + datagram->period.shortest ||
		 !ktwheel_pending(&datagram->timer))
		expire_begin(datagram, next);
}

/* Sends a datagram whose @deadline has passed at @now, which is @monotonic on that clock. */
static void send(struct datagram *datagram, const struct ktwheel_expiry *expiry,
		 u64 deadline, u64 now, u64 monotonic)
{
	const struct schedule_period *period = &datagram->period;
	struct outbox *outbox = datagram->socket->outbox;
	struct ktwheel_send_slot *slot = datagram->slot;
	struct sock *sk = datagram->socket->sock->sk;
	struct sk_buff *skb = NULL;
	int result = packet_build(sk, datagram->message, &skb), earlier;
	u64 next = KTWHEEL_NEVER, found, missed;

	if (unlikely(result > 0)) {
		decline(datagram, result);
		return;
	}
	if (unlikely(result == -EAGAIN) &&
	    schedule_may_retry(period, deadline, now)) {
		ktwheel_arm_in(&datagram->timer, SCHEDULE_RETRY_NS);
		return;
	}
	if (result != -EPIPE)
		next = schedule_next(period, deadline, now,
				     schedule_has_jitter(period) ?
					     get_random_u64() :
					     0);
	found = cmpxchg(&slot->deadline_ns, deadline, next);
	if (unlikely(found != deadline)) {
		consume_skb(skb);
		expire_begin(datagram, found);
		return;
	}
	/* This error is about an earlier datagram, so it does not keep this one back. */
	earlier = sock_error(sk);
	if (likely(!result))
		result = packet_transmit(skb);
	go_on(datagram, expiry, next);

	missed = schedule_missed(period, deadline, now);
	if (unlikely(missed))
		count(&outbox->counters.missed, &slot->missed, missed);
	if (likely(!result))
		count(&outbox->counters.sent, &slot->sent, 1);
	else
		count(&outbox->counters.failed, &slot->failed, 1);
	trace_ktwheel_send_datagram(datagram, now - deadline, missed, result);
	if (unlikely(result || earlier))
		report_error(datagram, result ?: earlier, monotonic);
}

/* The process may have stopped or moved the datagram since its timer expired. */
static void act(struct datagram *datagram, const struct ktwheel_expiry *expiry,
		u64 now, u64 monotonic)
{
	const struct outbox_socket *socket = datagram->socket;
	const struct outbox *outbox = socket->outbox;
	u64 deadline = READ_ONCE(datagram->slot->deadline_ns);

	if (datagram->state != DATAGRAM_ARMED)
		return;
	if (unlikely(owner_is_ending(outbox)))
		expire_end(datagram);
	else if (unlikely(send_user_over_share(outbox->user, monotonic)))
		decline(datagram, KTWHEEL_SEND_CPU_SHARE);
	else if (deadline > now)
		expire_begin(datagram, deadline);
	else if (unlikely(datagram->refusals != socket->refusals))
		decline(datagram, KTWHEEL_SEND_REFUSED);
	else if (unlikely(monotonic - outbox->renewed_at > socket->lease_ns))
		pause(datagram);
	else
		send(datagram, expiry, deadline, now, monotonic);
}

void expire_callback(struct ktwheel_timer *timer,
		     const struct ktwheel_expiry *expiry)
{
	struct datagram *datagram = container_of(timer, struct datagram, timer);
	struct outbox *outbox = datagram->socket->outbox;
	struct send_start start;
	u64 now, late;
	bool behind;

	spin_lock(&outbox->lock);
	/* This reading follows the lock, so that no renewal is later than it. */
	start = send_start_now();
	now = outbox_now(outbox, start.time);
	late = now - outbox->offset - expiry->deadline_ns;
	behind = expiry->count > 1 || (s64)late > BEHIND_NS ||
		 schedule_missed(&datagram->period, 0, late);
	rcu_read_lock();
	act(datagram, expiry, now, start.time);
	rcu_read_unlock();
	spin_unlock(&outbox->lock);
	send_user_charge_time(outbox->user, start, behind);
}
