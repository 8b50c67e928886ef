// SPDX-License-Identifier: GPL-2.0-only
/* When datagrams are sent, what goes on during a stall, and how soon errors are told. */
#include <sys/resource.h>

#include "send.h"

static struct rig rig;
static struct loop *const loop = &rig.loop;
static struct receiver *const receiver = &rig.receiver;
static struct ktw_datagram *const datagram = &rig.beat.datagram;

static void open_rig(CHECKS, enum loop_kind kind, struct ktw_options options,
		     uint64_t stall, unsigned int flags)
{
	ASSERT_EQ(0, loop_open(loop, kind, options));
	rig_complete(_metadata, &rig, stall, flags);
	receiver_keep_times(receiver);
	/* The first packet initialises much in the kernel. */
	ASSERT_EQ(0, ktw_send_at(datagram, 0));
	ASSERT_TRUE(await_datagram(loop, receiver));
}

#define ON(...) ((struct ktw_options){ __VA_ARGS__ })

/* Until it is seeded, the kernel's generator takes long for each packet. */
#define SEND_LATENCY (2 * LATENCY)

TEST_F(loops, beats_are_punctual_in_every_kind_of_loop)
{
	const uint64_t period = 3300 * US;
	enum loop_kind kind;
	int exact, i;

	for (kind = 0; kind <= LOOP_THREAD; kind++) {
		for (exact = 0; exact < 2 && kind != LOOP_SPIN; exact++) {
			uint64_t first, late;

			open_rig(_metadata, kind, ON(variant->backend), 0,
				 exact);
			late = SEND_LATENCY + (exact ? 0 : loop->tick) +
			       (rig.reason ? loop_rounding(loop) : 0);
			first = now_ns() + MS;
			ASSERT_EQ(0, ktw_send_every(datagram, first, period));
			run_for(loop, 20 * period);
			for (i = 0; i < 19; i++) {
				ASSERT_TRUE(receive(receiver));
				ASSERT_LE(receiver->arrived_at - first -
						  i * period,
					  late)
				TH_LOG("%s, beat %d", loop_name(kind), i);
			}
			rig_close(&rig);
		}
	}
}

TEST_F(loops, jitter_covers_its_range_and_no_more)
{
	uint64_t last, shortest = KTW_NEVER, longest = 0;
	int i;

	open_rig(_metadata, LOOP_WAIT, ON(variant->backend), 0, KTW_EXACT);
	ASSERT_EQ(0, ktw_send_between(datagram, now_ns(), 7500 * US, 10 * MS));
	run_for(loop, 2 * SECOND);
	for (i = 0; last = receiver->arrived_at, receive(receiver); i++) {
		if (!i)
			continue;
		shortest = earlier(shortest, receiver->arrived_at - last);
		longest = later(longest, receiver->arrived_at - last);
	}
	EXPECT_GE(shortest, 7500 * US - LATENCY);
	EXPECT_LT(shortest, 7800 * US);
	EXPECT_GT(longest, 9700 * US);
	EXPECT_LE(longest, 10 * MS + LATENCY);
	rig_close(&rig);
}

TEST_F(loops, error_reaches_a_sleeping_loop_within_100_ms_and_does_not_flood_it)
{
	enum loop_kind kind;

	for (kind = 0; kind <= LOOP_THREAD; kind++) {
		uint64_t first;

		if (kind == LOOP_SPIN)
			continue;
		open_rig(_metadata, kind, ON(variant->backend), 0, 0);
		close(receiver->fd);
		ASSERT_EQ(0, receiver_open(receiver, "127.255.255.255"));
		ASSERT_EQ(0, set_option(rig.fd, SOL_SOCKET, SO_BROADCAST, 1));
		ASSERT_EQ(0, beat_set(&rig.beat, "all", &receiver->address));
		first = now_ns() + 30 * MS;
		ASSERT_EQ(0, ktw_send_every(datagram, first, 10 * MS));
		ASSERT_EQ(rig.reason, beat_info(&rig.beat).reason);
		ASSERT_EQ(0, set_option(rig.fd, SOL_SOCKET, SO_BROADCAST, 0));
		ASSERT_TRUE(loop_await(loop, &rig.beat.errors, 1));
		EXPECT_LE(rig.beat.told_at - first, 100 * MS)
		TH_LOG("%s", loop_name(kind));
		run_for(loop, SECOND);
		EXPECT_GE(rig.beat.errors, 9);
		EXPECT_LE(rig.beat.errors, 12);
		rig_close(&rig);
	}
}

TEST_F(loops, every_one_of_many_errors_reaches_a_loop_that_sleeps_by_time_outs)
{
	static struct beat beats[1000];
	uint64_t deadline;
	unsigned int i;

	open_rig(_metadata, LOOP_TIMEOUT_NS, ON(variant->backend), 0, 0);
	deadline = now_ns() + 100 * MS;
	for (i = 0; i < ARRAY_SIZE(beats); i++) {
		ASSERT_EQ(0, beat_init(&beats[i], rig.sender, 0,
				       &receiver->address));
		ASSERT_EQ(0, ktw_send_at(&beats[i].datagram, deadline));
	}
	shutdown(rig.fd, SHUT_WR);
	run_for(loop, SECOND);
	for (i = 0; i < ARRAY_SIZE(beats); i++) {
		ASSERT_EQ(-EPIPE, beats[i].error);
		ASSERT_LE(beats[i].told_at - deadline, 100 * MS);
	}
	rig_close(&rig);
}

FIXTURE(module){};

FIXTURE_SETUP(module)
{
	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
}

FIXTURE_TEARDOWN(module)
{
}

/* Stalls for @length, and checks that beats go on for @stall, then pause, and then resume. */
static void expect_stall(CHECKS, uint64_t stall, uint64_t length,
			 uint64_t period)
{
	uint64_t start = now_ns(), missed = beat_info(&rig.beat).missed;
	uint64_t phase = beat_info(&rig.beat).deadline_ns;

	sleep_ns(length);
	receive_all(receiver);
	EXPECT_GE(receiver->arrived_at + period, start + stall);
	EXPECT_LE(receiver->arrived_at, start + stall + stall / 10 + MS);
	EXPECT_EQ(missed, beat_info(&rig.beat).missed);

	ktw_dispatch(loop->wheel, 0);
	sleep_ns(500 * US);
	EXPECT_LE(receive_all(receiver), 2);
	EXPECT_GE(receiver->arrived_at, start + length);
	EXPECT_GE(beat_info(&rig.beat).missed - missed + 2,
		  (length - stall - stall / 10) / period);
	EXPECT_EQ(0, (beat_info(&rig.beat).deadline_ns - phase) % period);
}

TEST_F(module, beats_outlast_a_stall_then_pause_until_the_next_dispatch)
{
	static const uint64_t stalls[] = { 0, 200 * MS, 20 * SECOND };
	unsigned int i, round;

	for (i = 0; i < ARRAY_SIZE(stalls); i++) {
		uint64_t stall = stalls[i] ?: 5 * SECOND, period = stall / 50;

		open_rig(_metadata, LOOP_WAIT, ON(KTW_BACKEND_KERNEL),
			 stalls[i], 0);
		ASSERT_EQ(0, ktw_send_every(datagram, now_ns(), period));
		/* The stalls begin at different times after a renewal. */
		for (round = 0; round < 3; round++) {
			run_for(loop, stall + round * stall / 21);
			expect_stall(_metadata, stall, 2 * stall, period);
		}
		rig_close(&rig);
	}
}

TEST_F(module, beats_never_pause_if_the_program_asks_for_that)
{
	open_rig(_metadata, LOOP_WAIT, ON(KTW_BACKEND_KERNEL), KTW_NEVER, 0);
	ASSERT_EQ(0, ktw_send_every(datagram, now_ns() + SECOND / 2, SECOND));
	sleep_ns(60 * SECOND);
	EXPECT_EQ(60, receive_all(receiver));
	rig_close(&rig);
}

TEST_F(module, datagram_that_fails_costs_no_other_its_place_in_the_module)
{
	union address all;
	struct beat failing;
	uint64_t end;

	open_rig(_metadata, LOOP_WAIT, ON(KTW_BACKEND_KERNEL), 0, 0);
	all = address_of("127.255.255.255", receiver->address.v4.sin_port);
	ASSERT_EQ(0, set_option(rig.fd, SOL_SOCKET, SO_BROADCAST, 1));
	ASSERT_EQ(0, beat_init(&failing, rig.sender, 0, &all));
	ASSERT_EQ(0, ktw_send_every(&failing.datagram, now_ns() + MS, 10 * MS));
	ASSERT_EQ(0, set_option(rig.fd, SOL_SOCKET, SO_BROADCAST, 0));
	ASSERT_EQ(0, ktw_send_every(datagram, 0, 10 * MS));
	for (end = now_ns() + 3 * SECOND; now_ns() < end;
	     run_for(loop, 100 * MS))
		ASSERT_EQ(KTW_SEND_BY_MODULE, beat_info(&rig.beat).reason);
	EXPECT_EQ(-EACCES, failing.error);
	rig_close(&rig);
}

static long context_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_nvcsw;
}

TEST_F(module, program_wakes_only_to_renew_and_only_before_a_sending)
{
	uint64_t deadline;
	long before;

	open_rig(_metadata, LOOP_WAIT, ON(KTW_BACKEND_KERNEL), 0, 0);
	ASSERT_EQ(0, ktw_send_every(datagram, now_ns(), MS));
	before = context_switches();
	run_for(loop, 2 * SECOND);
	EXPECT_LE(context_switches() - before, 10);
	EXPECT_GE(receive_all(receiver), 2000);

	deadline = now_ns() + 60 * SECOND;
	ASSERT_EQ(0, ktw_send_at(datagram, deadline));
	before = context_switches();
	run_for(loop, 35 * SECOND);
	EXPECT_LE(context_switches() - before, 5);
	/* It must have renewed by then, for a stall that begins just in time to be covered. */
	run_for(loop, 20 * SECOND + 10 * MS);
	sleep_ns(6 * SECOND);
	ASSERT_EQ(1, receive_all(receiver));
	EXPECT_LE(receiver->arrived_at - deadline, loop->tick + SEND_LATENCY);
	rig_close(&rig);
}

TEST_F(module, every_clock_keeps_time_also_in_a_time_namespace)
{
	static const uint32_t clocks[] = { 0, KTW_BOOTTIME, KTW_TAI,
					   KTW_REALTIME };
	unsigned int i;
	pid_t child;

	ASSERT_EQ(0, unshare(CLONE_NEWTIME));
	ASSERT_EQ(0, write_text("/proc/self/timens_offsets",
				"monotonic 86400 7\nboottime -2 9"));
	child = fork();
	for (i = 0; !child && i < ARRAY_SIZE(clocks); i++) {
		uint64_t start;

		open_rig(_metadata, LOOP_WAIT,
			 ON(KTW_BACKEND_KERNEL, clocks[i]), 0, 0);
		start = now_ns();
		ktw_send_every(datagram, loop_now(loop) + 7 * SECOND, SECOND);
		run_for(loop, 8 * SECOND + MS);
		if (receive_all(receiver) != 2 ||
		    receiver->arrived_at - start - 8 * SECOND > MS)
			_exit(1 + i);
		rig_close(&rig);
	}
	if (!child)
		_exit(0);
	EXPECT_EQ(0, reap(child));
}

TEST_F(module, real_time_thread_sends_for_itself_on_preempt_rt)
{
	struct ktw_sender *sender;
	struct beat beat;

	open_rig(_metadata, LOOP_WAIT, ON(KTW_BACKEND_KERNEL), 0, 0);
	ASSERT_EQ(0, set_fifo(50));
	ASSERT_EQ(0, ktw_sender_open(&sender, loop->wheel, rig.fd, NULL));
	ASSERT_EQ(0, beat_init(&beat, sender, 0, &receiver->address));
	EXPECT_EQ(kernel_is_preempt_rt() ? KTW_SEND_REAL_TIME :
					   KTW_SEND_BY_MODULE,
		  beat_info(&beat).reason);
	ktw_sender_close(sender);
	rig_close(&rig);
}

#define WHEELS 4
#define GREEDY 100

/* Returns the part of the next @length, in percent, for which the caller has the CPU. */
static unsigned int share_of_cpu(uint64_t length)
{
	uint64_t start = now_ns(), last = start, had = 0, now;

	for (; (now = now_ns()) < start + length; last = now)
		had += now - last < US ? now - last : 0;
	return had * 100 / length;
}

TEST_F(module, user_past_their_share_of_the_cpu_sends_for_themselves)
{
	static struct beat beats[WHEELS][GREEDY];
	static struct rig rigs[WHEELS];
	unsigned int wheels, declined, i, j;

	for (wheels = 1; wheels <= WHEELS; wheels += WHEELS - 1) {
		uint64_t start = now_ns() + 20 * MS;

		for (i = 0; i < wheels; i++) {
			ASSERT_EQ(0, LOOP_OPEN(&rigs[i].loop, LOOP_WAIT,
					       KTW_BACKEND_KERNEL));
			rig_complete(_metadata, &rigs[i], 0, 0);
			set_option(rigs[i].receiver.fd, SOL_SOCKET, SO_RCVBUF,
				   0);
			for (j = 0; j < GREEDY; j++) {
				ASSERT_EQ(0,
					  beat_init(&beats[i][j],
						    rigs[i].sender, 0,
						    &rigs[i].receiver.address));
				ASSERT_EQ(0,
					  ktw_send_every(&beats[i][j].datagram,
							 start, 100 * US));
			}
		}
		sleep_ns(700 * MS);
		EXPECT_GE(share_of_cpu(50 * MS), 25);
		for (i = 0, declined = 0; i < wheels; i++) {
			ktw_dispatch(rigs[i].loop.wheel, 0);
			for (j = 0; j < GREEDY; j++)
				declined += beat_info(&beats[i][j]).reason ==
					    KTW_SEND_CPU_SHARE;
			rig_close(&rigs[i]);
		}
		EXPECT_GE(declined, wheels * GREEDY / 2);
		sleep_ns(SECOND);
	}
}

TEST_HARNESS_MAIN
