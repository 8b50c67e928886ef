// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "../registry.h"
#include "outbox.h"

/* The slots are mapped in blocks of whole pages, so that none ever moves. */
#define BLOCK_SLOTS 2048
#define BLOCK_BYTES (BLOCK_SLOTS * sizeof(struct ktwheel_send_slot))

#define REPORTS_PER_RENEWAL 128

_Static_assert(KTW_SEND_TOO_LARGE == (int)KTWHEEL_SEND_TOO_LARGE &&
		       KTW_SEND_CPU_SHARE == (int)KTWHEEL_SEND_CPU_SHARE,
	       "the library's reasons begin with the module's");

/**
 * struct outbox - what goes with the wheel's descriptor for the device
 * @lease: renews the lease, while the module has anything to send
 * @senders: those whose sockets the module has. The descriptor is open only while there is one.
 * @held: how many datagrams are in the module
 * @interval: the least time between renewals
 * @lead: the renewals begin this long before the next sending
 * @blocks: the mappings of the slots
 * @mapped: how many there are
 */
struct outbox {
	struct ktw_timer lease;
	struct ktwheel_link senders;
	uint32_t held;
	uint64_t interval;
	uint64_t lead;
	struct ktwheel_send_slot **blocks;
	uint32_t mapped;
};

/* Returns the result of an ioctl, or a negative errno. */
static int call(struct ktw *wheel, unsigned long request, void *arg)
{
	int result = ioctl(descriptor_fd(&wheel->send_file), request, arg);

	wheel->syscalls++;
	return result < 0 ? -errno : result;
}

static bool is_limit(int err)
{
	return err == -EDQUOT || err == -ENOMEM || err == -ENOSPC;
}

static void unmap(struct outbox *outbox)
{
	while (outbox->mapped)
		munmap(outbox->blocks[--outbox->mapped], BLOCK_BYTES);
	free(outbox->blocks);
	outbox->blocks = NULL;
}

static void stop_renewing(struct ktw *wheel)
{
	timer_cancel(timer_of(&wheel->outbox->lease));
	wheel->notices_from = KTW_NEVER;
}

static void close_device(struct ktw *wheel)
{
	descriptor_close(&wheel->send_file);
	unmap(wheel->outbox);
	stop_renewing(wheel);
	wheel->on_notice = NULL;
}

/* Follows when the module has stopped a datagram. */
static void take_over(struct datagram *datagram)
{
	struct ktw *wheel = datagram_wheel(datagram);

	if (!datagram->in_module)
		return;
	datagram->in_module = false;
	datagram->deadline = LOAD(datagram->slot->deadline_ns, RELAXED);
	if (!--wheel->outbox->held)
		stop_renewing(wheel);
}

static void drop_slot(struct datagram *datagram)
{
	take_over(datagram);
	if (!datagram->slot)
		return;
	datagram->sent += datagram->slot->sent;
	datagram->missed += datagram->slot->missed;
	datagram->failed += datagram->slot->failed;
	datagram->slot = NULL;
}

/*
 * Follows a call that has failed with @err for no reason that the module has, as it does once the
 * program has closed the descriptor. Closing that ends all sending, and the library goes on with it.
 */
static void do_without(struct ktw *wheel, int err)
{
	struct ktwheel_link *senders = &wheel->outbox->senders, *link;

	descriptor_close(&wheel->send_file);
	while (!ktwheel_list_empty(senders)) {
		struct ktw_sender *sender =
			container_of(senders->next, struct ktw_sender, link);

		ktwheel_list_remove(&sender->link);
		sender->reason = KTW_SEND_NO_MODULE;
		sender->refusal = -err;
		for (link = sender->datagrams.next; link != &sender->datagrams;
		     link = link->next) {
			drop_slot(datagram_of_link(link));
			datagram_set_timer(datagram_of_link(link));
		}
	}
	close_device(wheel);
}

/* Makes a call that only a lost descriptor can fail. */
static void call_with_id(struct ktw *wheel, unsigned long request, uint32_t id)
{
	int err = call(wheel, request, &id);

	if (err)
		do_without(wheel, err);
}

static void note_decline(struct datagram *datagram, int reason, int err)
{
	take_over(datagram);
	datagram->reason = reason;
	datagram->refusal = -err;
	datagram->declined_at = wheel_time(datagram_wheel(datagram));
}

/*
 * Makes sure that the lease covers a sending at @next, even if the program stalls just before the
 * time from which it may. It has been renewed at @now.
 */
static void renew_in_time(struct ktw *wheel, uint64_t now, uint64_t next)
{
	const struct outbox *outbox = wheel->outbox;
	struct timer *lease = timer_of(&outbox->lease);
	uint64_t when = max_u64(now + outbox->interval,
				next - min_u64(next, outbox->lead));

	wheel->notices_from = min_u64(wheel->notices_from, next);
	if (next < SCHEDULE_END && when < lease->node.deadline)
		timer_arm(lease, when);
}

static void take_report(const struct ktwheel_send_report *report)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct datagram *datagram = (void *)(uintptr_t)report->cookie;

	/* NOLINTBEGIN(clang-analyzer-core.NullDereference): the ioctl has filled it in. */
	if (report->decline && datagram->in_module)
		note_decline(datagram, (int)report->decline, 0);
	if (datagram->callback)
		datagram->error = report->error ?: datagram->error;
	datagram_set_timer(datagram);
	/* NOLINTEND(clang-analyzer-core.NullDereference) */
}

static void renew(struct ktw *wheel)
{
	struct ktwheel_send_report reports[REPORTS_PER_RENEWAL] = { 0 };
	struct ktwheel_send_renew request = { .reports = (uintptr_t)reports,
					      .room = REPORTS_PER_RENEWAL };
	int count, i;

	/* A wheel that has fallen back to timerfd would miss the module's notices. */
	count = wheel->shared.queues ?
			call(wheel, KTWHEEL_SEND_IOC_RENEW, &request) :
			-wheel->info.fallback_errno;
	if (count < 0) {
		do_without(wheel, count);
		return;
	}
	for (i = 0; i < count && i < REPORTS_PER_RENEWAL; i++)
		take_report(&reports[i]);
	stop_renewing(wheel);
	/* A loop that sleeps by time-outs would not see the notice for the rest. */
	if (count == REPORTS_PER_RENEWAL)
		timer_arm(timer_of(&wheel->outbox->lease), wheel_time(wheel));
	else if (wheel->outbox->held)
		renew_in_time(wheel, wheel_time(wheel), request.next_ns);
}

static void lease_expired(struct ktw_timer *timer,
			  const struct ktw_expiry *expiry, void *data)
{
	struct ktw *wheel;

	if (timer_lock(timer_of(timer), &wheel))
		return;
	if (wheel->on_notice)
		renew(wheel);
	wheel_unlock(wheel);
}

/* The wheel may be closed meanwhile, or another thread may do the same. */
static int create_may_unlock(struct ktw *wheel, const struct timer *anchor)
{
	struct outbox *outbox = calloc(1, sizeof(*outbox));
	int err;

	if (!outbox)
		return -ENOMEM;
	ktwheel_list_init(&outbox->senders);
	wheel_unlock(wheel);
	err = ktw_timer_init(&outbox->lease, wheel, 0, lease_expired, NULL);
	wheel_relock(wheel);
	if (!err && timer_is_on(anchor, wheel) && !wheel->outbox) {
		wheel->outbox = outbox;
		return 0;
	}
	wheel_unlock(wheel);
	ktw_timer_destroy(&outbox->lease);
	free(outbox);
	wheel_relock(wheel);
	return timer_is_on(anchor, wheel) ? err : -EINVAL;
}

static int open_device(struct ktw *wheel)
{
	struct ktwheel_send_setup setup = {
		.wheel_fd = descriptor_fd(&wheel->file),
		.clock_id = wheel->clock,
		.tick_ns = max_u64(wheel->info.tick_ns, KTWHEEL_TICK_MIN_NS),
	};
	int state, err;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	err = descriptor_take(&wheel->send_file,
			      open(KTWHEEL_SEND_DEVICE, O_RDWR | O_CLOEXEC));
	pthread_setcancelstate(state, NULL);
	wheel->syscalls++;
	if (err)
		return err;
	registry_claim(&wheel->send_file);
	wheel->on_notice = renew;
	wheel->notices_from = KTW_NEVER;
	wheel->outbox->interval = KTW_SEC;
	wheel->outbox->lead = 0;
	return call(wheel, KTWHEEL_SEND_IOC_SETUP, &setup);
}

/* The lease is longer than the stall, because the last renewal is a while before that begins. */
static int add_socket(struct ktw *wheel, struct ktw_sender *sender)
{
	uint64_t stall = sender->stall < SCHEDULE_END ? sender->stall :
							DEFAULT_STALL_NS;
	uint64_t interval = min_u64(max_u64(stall / 10, KTW_MSEC), KTW_SEC);
	struct ktwheel_send_socket request = {
		.fd = sender->fd,
		.lease_ns = ktwheel_add_time(sender->stall,
					     interval + wheel->info.tick_ns),
	};
	struct outbox *outbox = wheel->outbox;
	int id = call(wheel, KTWHEEL_SEND_IOC_ADD_SOCKET, &request);

	if (id < 0)
		return id;
	sender->id = id;
	ktwheel_list_append(&outbox->senders, &sender->link);
	outbox->interval = min_u64(outbox->interval, interval);
	outbox->lead = max_u64(outbox->lead, stall);
	return 0;
}

void outbox_join_may_unlock(struct ktw *wheel, struct ktw_sender *sender)
{
	int err = wheel->outbox ?
			  0 :
			  create_may_unlock(wheel, timer_of(&sender->anchor));

	if (!err) {
		if (!wheel->on_notice)
			err = open_device(wheel);
		err = err ?: add_socket(wheel, sender);
		if (ktwheel_list_empty(&wheel->outbox->senders))
			close_device(wheel);
	}
	if (err)
		sender->reason = is_limit(err) ? KTW_SEND_LIMIT :
						 KTW_SEND_NO_MODULE;
	sender->refusal = -err;
}

void outbox_leave(struct ktw *wheel, struct ktw_sender *sender)
{
	if (sender->reason)
		return;
	ktwheel_list_remove(&sender->link);
	if (ktwheel_list_empty(&wheel->outbox->senders))
		close_device(wheel);
	else
		call_with_id(wheel, KTWHEEL_SEND_IOC_REMOVE_SOCKET, sender->id);
}

static int map_next_block(struct ktw *wheel)
{
	struct outbox *outbox = wheel->outbox;
	struct ktwheel_send_slot **blocks;
	void *block;

	blocks = reallocarray(outbox->blocks, outbox->mapped + 1,
			      sizeof(struct ktwheel_send_slot *));
	if (!blocks)
		return -ENOMEM;
	outbox->blocks = blocks;
	block = mmap(NULL, BLOCK_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
		     descriptor_fd(&wheel->send_file),
		     (off_t)(outbox->mapped * BLOCK_BYTES));
	wheel->syscalls++;
	if (block == MAP_FAILED)
		return -ENOMEM;
	blocks[outbox->mapped++] = block;
	return 0;
}

static int add_datagram(struct ktw *wheel, struct datagram *datagram)
{
	struct ktwheel_send_datagram request = {
		.socket = datagram->sender->id,
		.flags = datagram->exact ? KTWHEEL_ARM_EXACT : 0,
		.cookie = (uintptr_t)datagram,
	};
	int id = call(wheel, KTWHEEL_SEND_IOC_ADD, &request), err = 0;

	if (id < 0)
		return id;
	while (!err && (uint32_t)id / BLOCK_SLOTS >= wheel->outbox->mapped)
		err = map_next_block(wheel);
	if (err)
		return call(wheel, KTWHEEL_SEND_IOC_REMOVE, &id) ?: err;
	datagram->id = id;
	datagram->slot =
		&wheel->outbox->blocks[id / BLOCK_SLOTS][id % BLOCK_SLOTS];
	/* Write to it now, so that postponing takes no page fault. */
	STORE(datagram->slot->deadline_ns, KTW_NEVER, RELAXED);
	return 0;
}

/* Gives the module a datagram's content. Returns 0, a reason to decline, or a negative errno. */
static int upload(struct ktw *wheel, struct datagram *datagram)
{
	const struct content *content = datagram->content;
	struct ktwheel_send_content request = {
		.size = content->size,
		.bytes = (uintptr_t)content->bytes,
		.to_size = content->to_size,
	};
	int result;

	if (content->size > KTWHEEL_SEND_MAX_BYTES)
		return KTW_SEND_TOO_LARGE;
	result = datagram->slot ? 0 : add_datagram(wheel, datagram);
	if (result)
		return result;
	request.id = datagram->id;
	memcpy(request.to, &content->to, sizeof(request.to));
	result = call(wheel, KTWHEEL_SEND_IOC_SET, &request);
	datagram->uploaded = result >= 0;
	return result;
}

void outbox_take_back(struct datagram *datagram)
{
	if (!datagram->in_module)
		return;
	call_with_id(datagram_wheel(datagram), KTWHEEL_SEND_IOC_STOP,
		     datagram->id);
	take_over(datagram);
}

/* Follows a call on a datagram whose @result was a reason to decline, or a negative errno. */
static void keep(struct datagram *datagram, int result)
{
	if (result < 0 && !is_limit(result)) {
		do_without(datagram_wheel(datagram), result);
		return;
	}
	outbox_take_back(datagram);
	if (result < 0)
		note_decline(datagram, KTW_SEND_LIMIT, result);
	else
		note_decline(datagram, result, 0);
}

void outbox_hand_over(struct datagram *datagram, uint64_t now)
{
	struct ktw *wheel = datagram_wheel(datagram);
	struct ktwheel_send_arm arm = {
		.deadline_ns = datagram->deadline,
		.shortest_ns = datagram->period.shortest,
		.longest_ns = datagram->period.longest,
	};
	int result = datagram->uploaded ? 0 : upload(wheel, datagram);

	arm.id = datagram->id;
	result = result ?: call(wheel, KTWHEEL_SEND_IOC_ARM, &arm);
	if (result) {
		keep(datagram, result);
		datagram->deadline = arm.deadline_ns;
		return;
	}
	wheel->outbox->held += !datagram->in_module;
	datagram->in_module = true;
	datagram->reason = 0;
	datagram->refusal = 0;
	renew_in_time(wheel, now, arm.deadline_ns);
}

bool outbox_postpone(struct datagram *datagram, uint64_t deadline)
{
	__u64 old = LOAD(datagram->slot->deadline_ns, RELAXED);

	/* An exchange fails only if the module has just sent the datagram. */
	while (old <= deadline)
		if (__atomic_compare_exchange_n(&datagram->slot->deadline_ns,
						&old, deadline, false,
						__ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			return true;
	return false;
}

void outbox_update(struct datagram *datagram)
{
	int result;

	datagram->uploaded = false;
	if (!datagram->in_module) {
		/* These two may have been about the old content. */
		if (datagram->reason == KTW_SEND_TOO_LARGE ||
		    datagram->reason == KTW_SEND_ROUTE)
			datagram->declined_at -= KTW_SEC;
		return;
	}
	result = upload(datagram_wheel(datagram), datagram);
	if (result) {
		keep(datagram, result);
		datagram_set_timer(datagram);
	}
}

void outbox_forget(struct datagram *datagram)
{
	if (datagram->slot)
		call_with_id(datagram_wheel(datagram), KTWHEEL_SEND_IOC_REMOVE,
			     datagram->id);
	drop_slot(datagram);
}

void outbox_free(struct ktw *wheel)
{
	if (!wheel->outbox)
		return;
	unmap(wheel->outbox);
	ktw_timer_destroy(&wheel->outbox->lease);
	free(wheel->outbox);
}
