// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan module 32-bit */
/* What datagrams do, whoever sends them. send_icount_test.c has when. */
#include <sys/un.h>

#include "send.h"

FIXTURE(send)
{
	struct rig rig;
};

FIXTURE_VARIANT(send)
{
	enum ktw_backend backend;
};

FIXTURE_VARIANT_ADD(send, kernel){ KTW_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(send, timerfd){ KTW_BACKEND_TIMERFD };
FIXTURE_VARIANT_ADD(send, manual){ KTW_BACKEND_MANUAL };

static struct loop *loop;
static struct receiver *receiver;
static struct beat *beat;
static struct ktw_datagram *datagram;

FIXTURE_SETUP(send)
{
	loop = &self->rig.loop;
	receiver = &self->rig.receiver;
	beat = &self->rig.beat;
	datagram = &beat->datagram;
	ASSERT_EQ(0, LOOP_OPEN(loop, LOOP_WAIT, variant->backend));
	rig_complete(_metadata, &self->rig, 0, 0);
}

FIXTURE_TEARDOWN(send)
{
	rig_close(&self->rig);
}

TEST_F(send, datagram_is_sent_once_and_not_early)
{
	uint64_t deadline = loop_now(loop) + 20 * MS;
	char text[] = "copied";

	ASSERT_EQ(0, beat_set(beat, text, &receiver->address));
	text[0] = 'x';
	ASSERT_EQ(0, ktw_send_at(datagram, deadline));
	ASSERT_TRUE(await_datagram(loop, receiver));
	EXPECT_GE(loop_now(loop), deadline);
	EXPECT_STREQ("copied", receiver->bytes);
	EXPECT_EQ(local_address(self->rig.fd).v4.sin_port,
		  receiver->from.v4.sin_port);
	run_for(loop, 30 * MS);
	EXPECT_EQ(0, receive_all(receiver));
	EXPECT_FALSE(ktw_datagram_stop(datagram));
	EXPECT_EQ(1, beat_info(beat).sent);
	EXPECT_EQ(KTW_NEVER, beat_info(beat).deadline_ns);
	EXPECT_EQ(self->rig.reason, beat_info(beat).reason);
}

TEST_F(send, every_size_arrives_whole)
{
	static const size_t sizes[] = { 0, 1, 1472, 9000, 9001, 65507 };
	static char bytes[65507];
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		ASSERT_EQ(0, ktw_datagram_set(datagram, bytes, sizes[i],
					      &receiver->address.any,
					      sizeof(struct sockaddr_storage)));
		ASSERT_EQ(0, ktw_send_at(datagram, 0));
		ASSERT_TRUE(await_datagram(loop, receiver));
		EXPECT_EQ(sizes[i], receiver->size);
		EXPECT_EQ(self->rig.reason	  ?:
				  sizes[i] > 9000 ? KTW_SEND_TOO_LARGE :
						    KTW_SEND_BY_MODULE,
			  beat_info(beat).reason);
	}
}

static int open_on(struct ktw *wheel, int fd)
{
	struct ktw_sender *sender = (void *)wheel;
	int err = ktw_sender_open(&sender, wheel, fd, NULL);

	if (err && sender)
		abort();
	ktw_sender_close(sender);
	close(fd);
	return err;
}

TEST_F(send, descriptor_that_is_no_udp_socket_gives_the_error_that_names_it)
{
	struct ktw *wheel = loop->wheel;
	struct ktw_sender *sender;

	EXPECT_EQ(-EBADF, open_on(wheel, -1));
	EXPECT_EQ(-ENOTSOCK, open_on(wheel, open("/dev/null", O_RDWR)));
	EXPECT_EQ(-EAFNOSUPPORT,
		  open_on(wheel, socket(AF_UNIX, SOCK_DGRAM, 0)));
	EXPECT_EQ(-EPROTOTYPE, open_on(wheel, socket(AF_INET, SOCK_STREAM, 0)));
	EXPECT_EQ(0, open_on(wheel, socket(AF_INET, SOCK_DGRAM, 0)));
	EXPECT_EQ(-EINVAL, SENDER_OPEN(&sender, wheel, self->rig.fd, 1));
	EXPECT_EQ(-EINVAL,
		  SENDER_OPEN(&sender, wheel, self->rig.fd,
			      KTW_SEND_IN_KERNEL | KTW_SEND_IN_PROCESS));
}

TEST_F(send, bad_content_gives_the_error_that_names_it_and_changes_nothing)
{
	union address v6 = address_of("::1", 1);
	union address no_port = address_of("127.0.0.1", 0);
	struct sockaddr_un local = { AF_UNIX };
	const struct sockaddr *to = &receiver->address.any;
	static char bytes[65508];

	ASSERT_EQ(0, ktw_send_every(datagram, loop_now(loop) + MS, MS));
	EXPECT_EQ(-EMSGSIZE, ktw_datagram_set(datagram, bytes, 65508, to, 16));
	EXPECT_EQ(-EMSGSIZE, ktw_datagram_set(datagram, bytes, -1, to, 16));
	EXPECT_EQ(-EFAULT, ktw_datagram_set(datagram, NULL, 1, to, 16));
	EXPECT_EQ(-EINVAL, ktw_datagram_set(datagram, bytes, 1, to, 15));
	EXPECT_EQ(-EINVAL, beat_set(beat, "x", &no_port));
	EXPECT_EQ(-EAFNOSUPPORT, beat_set(beat, "x", &v6));
	EXPECT_EQ(-EAFNOSUPPORT,
		  ktw_datagram_set(datagram, bytes, 1, (void *)&local,
				   sizeof(local)));
	EXPECT_EQ(-EDESTADDRREQ, beat_set(beat, "x", NULL));
	EXPECT_EQ(-EINVAL, ktw_send_every(datagram, 0, 0));
	EXPECT_EQ(-EINVAL, ktw_send_between(datagram, 0, 2, 1));
	EXPECT_EQ(-EINVAL, ktw_send_until_acked(datagram, NULL));
	EXPECT_EQ(-EINVAL,
		  ktw_send_until_acked(datagram,
				       &(struct ktw_retry_policy){ 0 }));
	receive_all(receiver);
	ASSERT_TRUE(await_datagram(loop, receiver));
	EXPECT_STREQ("beat", receiver->bytes);
}

TEST_F(send, datagram_needs_content_and_no_callback)
{
	struct ktw_datagram other;

	ASSERT_EQ(0,
		  ktw_datagram_init(&other, self->rig.sender, 0, NULL, NULL));
	EXPECT_EQ(-ENODATA, ktw_send_at(&other, 0));
	ASSERT_EQ(0, ktw_datagram_set(&other, "", 0, &receiver->address.any,
				      sizeof(receiver->address)));
	shutdown(self->rig.fd, SHUT_WR);
	ASSERT_EQ(0, ktw_send_at(&other, 0));
	run_for(loop, 20 * MS);
	ktw_datagram_destroy(&other);
	EXPECT_EQ(-EINVAL, ktw_send_at(&other, 0));
	ktw_datagram_destroy(&other);
}

TEST_F(send, new_bytes_keep_the_phase_and_never_mix_with_the_old)
{
	uint64_t first = loop_now(loop), end = now_ns() + PATIENCE;
	char text[1001] = "";
	int round = 0, changed = 0;

	ASSERT_EQ(0, ktw_send_every(datagram, first, MS));
	while (changed < 100) {
		ASSERT_LT(now_ns(), end);
		memset(text, 'a' + round % 26, 1000);
		text[round++ % 2 ? 500 : 1000] = 0;
		ASSERT_EQ(0, beat_set(beat, text, &receiver->address));
		loop_turn(loop, loop_now(loop) + 100 * US);
		while (receive(receiver)) {
			if (receiver->size == strlen("beat"))
				continue;
			ASSERT_EQ(receiver->bytes[0] % 2 ? 1000 : 500,
				  receiver->size);
			ASSERT_EQ(0,
				  memcmp(receiver->bytes, receiver->bytes + 1,
					 receiver->size - 1));
			changed++;
		}
	}
	EXPECT_EQ(0, (beat_info(beat).deadline_ns - first) % MS);
	EXPECT_EQ(self->rig.reason, beat_info(beat).reason);
}

TEST_F(send, datagram_changes_hands_with_its_size_and_keeps_its_phase)
{
	uint64_t first = loop_now(loop);
	static char bytes[20000];

	ASSERT_EQ(0, ktw_send_every(datagram, first, MS));
	ASSERT_EQ(0, ktw_datagram_set(datagram, bytes, sizeof(bytes),
				      &receiver->address.any, 16));
	EXPECT_NE(KTW_SEND_BY_MODULE, beat_info(beat).reason);
	while (receiver->size != sizeof(bytes))
		ASSERT_TRUE(await_datagram(loop, receiver));
	ASSERT_EQ(0, beat_set(beat, "small", &receiver->address));
	while (receiver->size != strlen("small"))
		ASSERT_TRUE(await_datagram(loop, receiver));
	EXPECT_EQ(self->rig.reason, beat_info(beat).reason);
	EXPECT_EQ(0, (beat_info(beat).deadline_ns - first) % MS);
}

TEST_F(send, postponing_makes_no_system_call)
{
	uint64_t start = loop_now(loop) + HOUR, calls, period;
	int i;

	ASSERT_GE(ktw_fd(loop->wheel), 0);
	for (period = 0; period <= HOUR; period += HOUR) {
		for (i = 0; i < 1000; i++) {
			ASSERT_EQ(0, period ? ktw_send_every(datagram,
							     start + i * MS,
							     period) :
					      ktw_send_at(datagram,
							  start + i * MS));
			ASSERT_EQ(0, ktw_dispatch(loop->wheel, 0));
			if (!i)
				calls = wheel_stats(loop->wheel).syscalls;
		}
		EXPECT_EQ(calls, wheel_stats(loop->wheel).syscalls);
		EXPECT_EQ(start + 999 * MS, beat_info(beat).deadline_ns);
	}
}

TEST_F(send, moved_datagram_is_sent_at_its_last_deadline)
{
	uint64_t deadline = loop_now(loop) + 300 * MS;

	ASSERT_EQ(0, ktw_send_at(datagram, KTW_NEVER));
	ASSERT_EQ(0, ktw_send_at(datagram, deadline - 100 * MS));
	ASSERT_EQ(0, ktw_send_at(datagram, deadline));
	/* On a slow machine the earlier deadline may have come first. */
	while (beat_info(beat).deadline_ns != KTW_NEVER)
		loop_turn(loop, loop_now(loop) + MS);
	EXPECT_GE(loop_now(loop), deadline);
	EXPECT_TRUE(await_datagram(loop, receiver));
}

TEST_F(send, nothing_is_sent_once_a_stop_has_returned)
{
	uint64_t sent;
	int round;

	for (round = 0; round < 50; round++) {
		ASSERT_EQ(0, ktw_send_every(datagram, 0, 200 * US));
		ASSERT_TRUE(await_datagram(loop, receiver));
		ASSERT_TRUE(ktw_datagram_stop(datagram));
		sent = beat_info(beat).sent;
		run_for(loop, MS);
		ASSERT_EQ(sent, beat_info(beat).sent);
		while (receiver->count < sent)
			ASSERT_TRUE(await_datagram(loop, receiver));
	}
	EXPECT_EQ(0, receive_all(receiver));
	EXPECT_EQ(KTW_NEVER, ktw_next(loop->wheel));
}

TEST_F(send, retransmissions_go_on_until_they_are_acknowledged)
{
	struct ktw_retry_policy policy = { .first_ns = MS, .factor = 1 };

	ASSERT_EQ(0, ktw_send_every(datagram, KTW_NEVER, MS));
	ASSERT_EQ(0, ktw_send_until_acked(datagram, &policy));
	EXPECT_EQ(1, beat_info(beat).sent);
	policy.max_attempts = 1;
	while (receiver->count < 5)
		ASSERT_TRUE(await_datagram(loop, receiver));
	EXPECT_EQ(self->rig.reason ?: KTW_SEND_RETRANSMISSION,
		  beat_info(beat).reason);
	EXPECT_TRUE(ktw_datagram_stop(datagram));
	EXPECT_FALSE(ktw_datagram_stop(datagram));
	EXPECT_EQ(0, beat->errors);
}

TEST_F(send, retransmissions_back_off_and_time_out)
{
	struct ktw_retry_policy policy = { .first_ns = 2 * MS,
					   .max_attempts = 4 };
	uint64_t start = loop_now(loop);

	ASSERT_EQ(0, ktw_send_until_acked(datagram, &policy));
	ASSERT_TRUE(loop_await(loop, &beat->errors, 1));
	EXPECT_EQ(-ETIMEDOUT, beat->error);
	EXPECT_GE(loop_now(loop), start + 30 * MS);
	EXPECT_EQ(4, receive_all(receiver));
	EXPECT_FALSE(ktw_datagram_stop(datagram));
}

TEST_F(send, period_carries_on_after_an_error_that_passes)
{
	union address all;
	uint64_t start;

	close(receiver->fd);
	ASSERT_EQ(0, receiver_open(receiver, "127.255.255.255"));
	all = receiver->address;
	ASSERT_EQ(0, set_option(self->rig.fd, SOL_SOCKET, SO_BROADCAST, 1));
	ASSERT_EQ(0, beat_set(beat, "all", &all));
	ASSERT_EQ(0, ktw_send_every(datagram, 0, MS));
	ASSERT_TRUE(await_datagram(loop, receiver));

	start = loop_now(loop);
	ASSERT_EQ(0, set_option(self->rig.fd, SOL_SOCKET, SO_BROADCAST, 0));
	ASSERT_TRUE(loop_await(loop, &beat->errors, 3));
	EXPECT_EQ(-EACCES, beat->error);
	/* The module and the library each keep quiet for themselves. */
	EXPECT_GE(loop_now(loop) - start, 100 * MS);
	EXPECT_GT(beat_info(beat).failed, beat->errors);
	receive_all(receiver);
	run_for(loop, 10 * MS);
	EXPECT_EQ(0, receive_all(receiver));

	ASSERT_EQ(0, set_option(self->rig.fd, SOL_SOCKET, SO_BROADCAST, 1));
	EXPECT_TRUE(await_datagram(loop, receiver));
}

TEST_F(send, shutdown_ends_a_period)
{
	ASSERT_EQ(0, ktw_send_every(datagram, 0, MS));
	ASSERT_TRUE(await_datagram(loop, receiver));
	shutdown(self->rig.fd, SHUT_WR);
	ASSERT_TRUE(loop_await(loop, &beat->errors, 1));
	EXPECT_EQ(-EPIPE, beat->error);
	run_for(loop, 10 * MS);
	EXPECT_EQ(1, beat_info(beat).failed);
	EXPECT_FALSE(ktw_datagram_stop(datagram));
}

/* The port stays the test's own: a receiver that is connected elsewhere refuses the datagram. */
TEST_F(send, refusal_is_reported_and_keeps_no_datagram_back)
{
	const union address *to = &receiver->address;

	ASSERT_EQ(0, connect(self->rig.fd, &to->any, address_size(to)));
	ASSERT_EQ(0, connect(receiver->fd, &to->any, address_size(to)));
	ASSERT_EQ(0, beat_set(beat, "peer", NULL));
	ASSERT_EQ(0, ktw_send_every(datagram, 0, MS));
	ASSERT_TRUE(loop_await(loop, &beat->errors, 2));
	EXPECT_EQ(-ECONNREFUSED, beat->error);
	EXPECT_EQ(0, beat_info(beat).failed);
	EXPECT_EQ(self->rig.reason, beat_info(beat).reason);
}

#define CROWD 200

TEST_F(send, library_sends_in_batches)
{
	uint64_t deadline = loop_now(loop) + SECOND, calls;
	static struct beat beats[CROWD];
	struct ktw_sender *senders[2];
	int i;

	for (i = 0; i < 2; i++)
		ASSERT_EQ(0, SENDER_OPEN(&senders[i], loop->wheel, self->rig.fd,
					 KTW_SEND_IN_PROCESS));
	for (i = 0; i < CROWD; i++) {
		ASSERT_EQ(0, beat_init(&beats[i], senders[i % 2], 0,
				       &receiver->address));
		ASSERT_EQ(0, ktw_send_at(&beats[i].datagram, deadline));
	}
	EXPECT_EQ(self->rig.reason ?: KTW_SEND_CHOSEN, beat_info(beats).reason);
	loop_stall(loop, later(deadline, loop_now(loop)) + MS);
	EXPECT_EQ(0, receive_all(receiver));
	calls = wheel_stats(loop->wheel).syscalls;
	EXPECT_EQ(CROWD, ktw_dispatch(loop->wheel, 0));
	EXPECT_LE(wheel_stats(loop->wheel).syscalls - calls, 8);
	while (receiver->count < CROWD)
		ASSERT_TRUE(await_datagram(loop, receiver));
	ktw_sender_close(senders[0]);
	ktw_sender_close(senders[1]);
}

TEST_F(send, clearing_the_wheel_stops_its_datagrams)
{
	uint64_t sent;

	ASSERT_EQ(0, ktw_send_every(datagram, 0, MS));
	ktw_clear(loop->wheel);
	sent = beat_info(beat).sent;
	run_for(loop, 10 * MS);
	EXPECT_EQ(sent, beat_info(beat).sent);
	EXPECT_FALSE(ktw_datagram_stop(datagram));
}

TEST_F(send, socket_that_takes_over_the_number_is_not_sent_from)
{
	int other = socket(AF_INET, SOCK_DGRAM, 0);

	ASSERT_EQ(self->rig.fd, dup2(other, self->rig.fd));
	ASSERT_EQ(0, ktw_send_at(datagram, 0));
	ASSERT_TRUE(await_datagram(loop, receiver));
	EXPECT_EQ(0, local_address(other).v4.sin_port);
}

TEST(every_reason_has_a_text)
{
	enum ktw_send_reason reason;

	for (reason = 0; reason <= KTW_SEND_RETRANSMISSION; reason++)
		EXPECT_NE(NULL, ktw_send_reason_text(reason));
	EXPECT_EQ(NULL, ktw_send_reason_text(reason));
}

TEST_HARNESS_MAIN
