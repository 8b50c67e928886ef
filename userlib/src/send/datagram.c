// SPDX-License-Identifier: MIT
/* The public calls on a datagram. */
#include <stdlib.h>

#include "../runner.h"
#include "batch.h"
#include "content.h"
#include "datagram.h"
#include "outbox.h"

/* Begins a public call. If it returns 0, the caller must end with wheel_unlock(). */
static int lock(const struct ktw_datagram *handle, struct ktw **wheel,
		struct datagram **datagram)
{
	const struct timer *timer = (const struct timer *)handle;
	int err = handle ? timer_lock(timer, wheel) : -EINVAL;

	if (err)
		return err;
	*datagram = datagram_of_timer(timer);
	if (*datagram)
		return 0;
	wheel_unlock(*wheel);
	return -EINVAL;
}

/* Completes a datagram whose timer has been initialised, unless the sender has gone meanwhile. */
static int lock_and_add(struct handle *handle, struct datagram *datagram)
{
	struct ktw_sender *sender = datagram->sender;
	struct ktw *wheel;
	int err = timer_lock(timer_of(&sender->anchor), &wheel);

	if (err)
		return err;
	if (sender->closing) {
		err = -EINVAL;
	} else {
		ktwheel_list_append(&sender->datagrams, &datagram->link);
		handle->state = datagram;
	}
	wheel_unlock(wheel);
	return err;
}

int ktw_datagram_init(struct ktw_datagram *datagram, struct ktw_sender *sender,
		      unsigned int flags, ktw_datagram_callback *callback,
		      void *data)
{
	struct handle *handle = (struct handle *)datagram;
	struct datagram *state;
	int err;

	if (!handle)
		return -EINVAL;
	*handle = (struct handle){ 0 };
	if (!sender)
		return -EINVAL;
	state = malloc(sizeof(*state));
	if (!state)
		return -ENOMEM;
	*state = (struct datagram){ .timer = timer_of(&handle->timer),
				    .sender = sender,
				    .callback = callback,
				    .deadline = KTW_NEVER,
				    .exact = flags & KTW_EXACT };
	err = ktw_timer_init(&handle->timer, ktw_timer_wheel(&sender->anchor),
			     flags, batch_expired, data);
	err = err ?: lock_and_add(handle, state);
	if (err) {
		ktw_timer_destroy(&handle->timer);
		free(state);
	}
	return err;
}

void datagram_free(struct datagram *datagram)
{
	free(datagram->content);
	free(datagram->retransmission);
	free(datagram);
}

void datagram_destroy_may_unlock(struct timer *timer)
{
	struct datagram *datagram = datagram_of_timer(timer);

	if (datagram) {
		outbox_forget(datagram);
		ktwheel_list_remove(&datagram->link);
		((struct handle *)timer)->state = NULL;
		datagram_free(datagram);
	}
	runner_destroy_may_unlock(timer);
}

void ktw_datagram_destroy(struct ktw_datagram *datagram)
{
	struct timer *timer = (struct timer *)datagram;
	struct ktw *wheel;

	if (!datagram)
		return;
	/* Once the wheel is closed, the sender frees the rest. */
	if (timer_lock(timer, &wheel)) {
		ktw_timer_destroy((struct ktw_timer *)timer);
		return;
	}
	datagram_destroy_may_unlock(timer);
	wheel_unlock(wheel);
}

int ktw_datagram_set(struct ktw_datagram *datagram, const void *bytes,
		     size_t size, const struct sockaddr *to, socklen_t to_size)
{
	struct datagram *self;
	struct ktw *wheel;
	int err = lock(datagram, &wheel, &self);

	if (err)
		return err;
	err = content_set(self, bytes, size, to, to_size);
	if (!err)
		outbox_update(self);
	wheel_unlock(wheel);
	return err;
}

/*
 * Returns false unless the datagram is pending for @deadline or earlier. Its timer stays as it is,
 * because moving that could take a system call, and finds the new deadline at the old one.
 */
static bool postpone(struct datagram *datagram, uint64_t deadline,
		     const struct schedule_period *period)
{
	if (datagram->until_acked ||
	    period->shortest != datagram->period.shortest ||
	    period->longest != datagram->period.longest)
		return false;
	if (datagram->in_module)
		return outbox_postpone(datagram, deadline);
	if (deadline < datagram->deadline)
		return false;
	datagram->deadline = deadline;
	return true;
}

static void begin(struct datagram *datagram, uint64_t deadline,
		  bool until_acked)
{
	datagram->deadline = deadline;
	datagram->retry_at = 0;
	datagram->until_acked = until_acked;
	datagram->quiet = false;
}

static int arm(struct datagram *datagram, uint64_t deadline,
	       const struct schedule_period *period)
{
	uint64_t now = wheel_read_clock(datagram_wheel(datagram));

	if (!datagram->content)
		return -ENODATA;
	/* The periods before this call have not been missed. */
	if (deadline < now && period->shortest && !schedule_has_jitter(period))
		deadline = now - (now - deadline) % period->shortest;
	else
		deadline = max_u64(deadline, now);
	datagram->period = *period;
	begin(datagram, deadline, false);
	outbox_offer(datagram, now);
	return datagram_set_timer(datagram);
}

static int lock_and_arm(struct ktw_datagram *handle, uint64_t deadline,
			uint64_t shortest, uint64_t longest)
{
	const struct schedule_period period = {
		min_u64(shortest, SCHEDULE_END), min_u64(longest, SCHEDULE_END)
	};
	struct datagram *datagram;
	struct ktw *wheel;
	int err = lock(handle, &wheel, &datagram);

	if (err)
		return err;
	deadline = min_u64(deadline, SCHEDULE_END);
	if (!postpone(datagram, deadline, &period))
		err = arm(datagram, deadline, &period);
	wheel_unlock(wheel);
	return err;
}

int ktw_send_at(struct ktw_datagram *datagram, uint64_t deadline_ns)
{
	return lock_and_arm(datagram, deadline_ns, 0, 0);
}

int ktw_send_between(struct ktw_datagram *datagram, uint64_t first_deadline_ns,
		     uint64_t shortest_ns, uint64_t longest_ns)
{
	if (!shortest_ns || longest_ns < shortest_ns)
		return -EINVAL;
	return lock_and_arm(datagram, first_deadline_ns, shortest_ns,
			    longest_ns);
}

int ktw_send_every(struct ktw_datagram *datagram, uint64_t first_deadline_ns,
		   uint64_t period_ns)
{
	return ktw_send_between(datagram, first_deadline_ns, period_ns,
				period_ns);
}

static int retransmit(struct datagram *datagram,
		      const struct ktw_retry_policy *policy)
{
	struct ktw *wheel = datagram_wheel(datagram);
	struct retransmission *again = datagram->retransmission;
	uint64_t now = wheel_read_clock(wheel), end;

	if (!policy)
		return -EINVAL;
	if (!datagram->content)
		return -ENODATA;
	if (!again) {
		again = calloc(1, sizeof(*again));
		if (!again)
			return -ENOMEM;
		backoff_seed(&again->attempts.backoff, policy, datagram->timer,
			     now);
		datagram->retransmission = again;
	}
	if (!attempts_begin(&again->attempts, policy, now, 0, 0, &end))
		return -EINVAL;
	again->policy = *policy;
	outbox_take_back(datagram);
	begin(datagram, end, true);
	batch_send_one(datagram, now);
	return datagram_set_timer(datagram);
}

int ktw_send_until_acked(struct ktw_datagram *datagram,
			 const struct ktw_retry_policy *policy)
{
	struct datagram *self;
	struct ktw *wheel;
	int err = lock(datagram, &wheel, &self);

	if (err)
		return err;
	err = retransmit(self, policy);
	wheel_unlock(wheel);
	return err;
}

static bool stop(struct datagram *datagram)
{
	bool was_pending;

	outbox_take_back(datagram);
	was_pending = datagram->deadline != KTW_NEVER;
	datagram->deadline = KTW_NEVER;
	datagram->error = 0;
	timer_cancel(datagram->timer);
	return was_pending;
}

bool ktw_datagram_stop(struct ktw_datagram *datagram)
{
	struct datagram *self;
	struct ktw *wheel;
	bool was_pending;

	if (lock(datagram, &wheel, &self))
		return false;
	was_pending = stop(self);
	wheel_unlock(wheel);
	return was_pending;
}

void datagram_cleared(struct timer *timer)
{
	if (timer->callback == batch_expired && datagram_of_timer(timer))
		stop(datagram_of_timer(timer));
}

static void describe(const struct datagram *datagram,
		     struct ktw_datagram_info *info)
{
	const struct ktwheel_send_slot *slot = datagram->slot;
	const struct ktw_sender *sender = datagram->sender;

	*info = (struct ktw_datagram_info){ .reason = datagram->reason,
					    .refusal_errno = datagram->refusal,
					    .deadline_ns = datagram->deadline,
					    .sent = datagram->sent,
					    .missed = datagram->missed,
					    .failed = datagram->failed };
	if (sender->reason || datagram->until_acked) {
		info->reason = sender->reason ?: KTW_SEND_RETRANSMISSION;
		info->refusal_errno = sender->refusal;
	}
	if (datagram->in_module)
		info->deadline_ns = LOAD(slot->deadline_ns, RELAXED);
	if (info->deadline_ns >= SCHEDULE_END)
		info->deadline_ns = KTW_NEVER;
	if (!slot)
		return;
	info->sent += LOAD(slot->sent, RELAXED);
	info->missed += LOAD(slot->missed, RELAXED);
	info->failed += LOAD(slot->failed, RELAXED);
}

int ktw_datagram_get_info(const struct ktw_datagram *datagram,
			  struct ktw_datagram_info *info)
{
	struct datagram *self;
	struct ktw *wheel;
	int err = info ? lock(datagram, &wheel, &self) : -EINVAL;

	if (err)
		return err;
	describe(self, info);
	wheel_unlock(wheel);
	return 0;
}

const char *ktw_send_reason_text(enum ktw_send_reason reason)
{
	static const char *const texts[] = {
		[KTW_SEND_BY_MODULE] = "the module sends it",
		[KTW_SEND_TOO_LARGE] = "it is too large for one packet",
		[KTW_SEND_SOCKET_OPTION] =
			"the socket has an option that the module lacks",
		[KTW_SEND_ROUTE] =
			"its route or address needs more than the module does",
		[KTW_SEND_CGROUP] =
			"a cgroup's program may rewrite its address",
		[KTW_SEND_REFUSED] = "a trial of sendmsg() has failed",
		[KTW_SEND_CPU_SHARE] = "the user's share of the CPU is used up",
		[KTW_SEND_LIMIT] =
			"a cap on memory or sockets has been reached",
		[KTW_SEND_NO_MODULE] = "/dev/ktwheel_send cannot be used",
		[KTW_SEND_BACKEND] = "the wheel is not on the kernel backend",
		[KTW_SEND_CHOSEN] = "the program has asked the library to send",
		[KTW_SEND_REAL_TIME] =
			"a real-time thread does better on PREEMPT_RT",
		[KTW_SEND_RETRANSMISSION] =
			"only the program can see an acknowledgement",
	};

	return (unsigned int)reason <= KTW_SEND_RETRANSMISSION ? texts[reason] :
								 NULL;
}
