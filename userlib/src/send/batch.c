// SPDX-License-Identifier: MIT
/*
 * The first of a socket's datagrams whose timer runs also sends those that follow it in the due
 * queue, in one system call. Their timers then run as usual, and find nothing left to send.
 *
 * The wheel's lock is held meanwhile, so a datagram cannot be stopped or changed halfway.
 */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "batch.h"
#include "outbox.h"

#define BATCH 64
#define SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL)

/* The search for more ends after this many datagrams in a row that cannot join. */
#define MISSES 8

static void report(struct datagram *datagram, int err, uint64_t now)
{
	if (datagram->deadline != KTW_NEVER && datagram->quiet &&
	    now - datagram->reported_at < SCHEDULE_QUIET_NS)
		return;
	datagram->quiet = true;
	datagram->reported_at = now;
	datagram->error = datagram->callback ? err : 0;
}

static void advance(struct datagram *datagram, uint64_t now)
{
	const struct schedule_period *period = &datagram->period;
	uint64_t random = schedule_has_jitter(period) ?
				  random_bits(&datagram->sender->random) :
				  0;

	datagram->missed += schedule_missed(period, datagram->deadline, now);
	datagram->deadline =
		schedule_next(period, datagram->deadline, now, random);
}

/* Follows an attempt to send a datagram, whose result was @err. */
static void finish(struct datagram *datagram, int err, uint64_t now)
{
	if (unlikely(err == -EAGAIN) && !datagram->until_acked &&
	    schedule_may_retry(&datagram->period, datagram->deadline, now)) {
		datagram->retry_at = now + SCHEDULE_RETRY_NS;
		return;
	}
	datagram->retry_at = 0;
	if (!datagram->until_acked)
		advance(datagram, now);
	if (likely(!err)) {
		datagram->sent++;
		return;
	}
	datagram->failed++;
	if (err == -EPIPE)
		datagram->deadline = KTW_NEVER;
	report(datagram, err, now);
}

/* A socket gives the error that an ICMP message has left in place of sending the next datagram. */
static bool may_be_about_earlier_datagram(int err)
{
	return err == -ECONNREFUSED || err == -EHOSTUNREACH ||
	       err == -ENETUNREACH || err == -EHOSTDOWN || err == -ENONET ||
	       err == -ENOPROTOOPT || err == -EMSGSIZE || err == -EACCES ||
	       err == -EPROTO || err == -EOPNOTSUPP;
}

/* These two return how many were sent, or -1. The C library's calls are cancellation points. */
static long send_single(const struct datagram *datagram)
{
	const struct content *content = datagram->content;

	return syscall(SYS_sendto, datagram->sender->fd, content->bytes,
		       (size_t)content->size, SEND_FLAGS,
		       content->to_size ? &content->to : NULL,
		       content->to_size) < 0 ?
		       -1 :
		       1;
}

static noinline long send_several(struct datagram *const *batch, int count)
{
	struct mmsghdr messages[BATCH];
	struct iovec bytes[BATCH];
	int i;

	for (i = 0; i < count; i++) {
		struct content *content = batch[i]->content;

		bytes[i] = (struct iovec){ content->bytes, content->size };
		messages[i].msg_hdr = (struct msghdr){
			.msg_name = content->to_size ? &content->to : NULL,
			.msg_namelen = content->to_size,
			.msg_iov = &bytes[i],
			.msg_iovlen = 1,
		};
	}
	return syscall(SYS_sendmmsg, batch[0]->sender->fd, messages, count,
		       SEND_FLAGS);
}

/* Returns how many were sent, or a negative errno. */
static int send_some(struct datagram *const *batch, int count)
{
	long sent = count > 1 ? send_several(batch, count) :
				send_single(batch[0]);

	datagram_wheel(batch[0])->syscalls++;
	return sent > 0 ? (int)sent : sent ? -errno : -EAGAIN;
}

static void send_all(struct datagram *const *batch, int count, uint64_t now)
{
	while (count > 0) {
		int result = send_some(batch, count), earlier = 0, done, i;

		if (result < 0 && may_be_about_earlier_datagram(result)) {
			earlier = result;
			result = send_some(batch, count);
		}
		/* A buffer that is full for one is full for the rest. */
		done = result == -EAGAIN ? count : result < 0 ? 1 : result;
		for (i = 0; i < done && i < count; i++)
			finish(batch[i], result < 0 ? result : 0, now);
		if (unlikely(earlier) && (result > 0 || result == -EAGAIN))
			report(batch[0], earlier, now);
		batch += i;
		count -= i;
	}
}

void batch_send_one(struct datagram *datagram, uint64_t now)
{
	send_all(&datagram, 1, now);
}

/* Returns whether a datagram is to be sent at @now. A retransmission begins its next wait. */
static bool take_turn(struct datagram *datagram, uint64_t now)
{
	struct retransmission *again = datagram->retransmission;

	if (datagram_due(datagram) > now)
		return false;
	if (!datagram->until_acked ||
	    attempts_next(&again->attempts, &again->policy, now,
			  &datagram->deadline))
		return true;
	datagram->deadline = KTW_NEVER;
	report(datagram, -ETIMEDOUT, now);
	return false;
}

/* The search ends at any other timer, whose callback may yet change the datagrams behind it. */
static noinline void send_with_followers(struct ktw *wheel,
					 struct datagram *first)
{
	struct ktwheel_link *head = &wheel->due.list, *link = head->next;
	/* Earlier callbacks may have been slow, and a stale time would hide a missed period. */
	uint64_t now = due_has_given_one(wheel) ? wheel_last_reading(wheel) :
						  wheel_read_clock(wheel);
	struct datagram *batch[BATCH];
	int count = 0, misses = 0;

	if (!take_turn(first, now))
		return;
	batch[count++] = first;
	for (; link != head && count < BATCH && misses < MISSES;
	     link = link->next) {
		const struct timer *timer =
			timer_of_node(ktwheel_node_of(link));
		struct datagram *datagram;

		if (timer->callback != batch_expired)
			break;
		datagram = datagram_of_timer(timer);
		if (datagram && datagram != first &&
		    datagram->sender == first->sender &&
		    take_turn(datagram, now)) {
			batch[count++] = datagram;
			misses = 0;
		} else {
			misses++;
		}
	}
	send_all(batch, count, now);
}

void batch_expired(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		   void *data)
{
	ktw_datagram_callback *callback = NULL;
	struct datagram *datagram;
	struct ktw *wheel;
	int err = 0;

	if (timer_lock(timer_of(timer), &wheel))
		return;
	datagram = datagram_of_timer(timer_of(timer));
	if (datagram) {
		if (datagram_due(datagram) <= wheel_time(wheel))
			send_with_followers(wheel, datagram);
		if (datagram_due(datagram) != KTW_NEVER &&
		    !datagram->until_acked && !datagram->retry_at)
			outbox_offer(datagram, wheel_time(wheel));
		callback = datagram->callback;
		err = datagram->error;
		datagram->error = 0;
		datagram_set_timer(datagram);
	}
	wheel_unlock(wheel);
	if (unlikely(err) && callback)
		callback((struct ktw_datagram *)timer, err, data);
}
