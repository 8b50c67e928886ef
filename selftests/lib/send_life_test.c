// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module */
/* Closing senders, datagrams and wheels in any order, also from callbacks, threads and children. */
#include <dirent.h>

#include "send.h"

static struct rig rig;

FIXTURE(life){};

FIXTURE_VARIANT(life)
{
	enum ktw_backend backend;
};

FIXTURE_VARIANT_ADD(life, kernel){ KTW_BACKEND_KERNEL };
FIXTURE_VARIANT_ADD(life, timerfd){ KTW_BACKEND_TIMERFD };

FIXTURE_SETUP(life)
{
}

FIXTURE_TEARDOWN(life)
{
}

static void start_beating(CHECKS, enum ktw_backend backend, enum loop_kind kind)
{
	ASSERT_EQ(0, LOOP_OPEN(&rig.loop, kind, backend,
			       .workers = kind == LOOP_THREAD ? 2 : 0));
	rig_complete(_metadata, &rig, 0, 0);
	ASSERT_EQ(0, ktw_send_every(&rig.beat.datagram, 0, MS));
	ASSERT_TRUE(await_datagram(&rig.loop, &rig.receiver));
}

/* The first pause is for a packet that is already on its way. */
static bool is_silent(void)
{
	sleep_ns(20 * MS);
	receive_all(&rig.receiver);
	sleep_ns(20 * MS);
	return !receive_all(&rig.receiver);
}

static int count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

TEST_F(life, any_order_of_closing_ends_the_sending_and_frees_everything)
{
	static const char *const orders[] = { "dsw", "dws", "sdw", "swd",
					      "wds", "wsd", "sw" };
	int descriptors = count_descriptors();
	const char *step;
	unsigned int i;

	for (i = 0; i < 2 * ARRAY_SIZE(orders); i++) {
		start_beating(_metadata, variant->backend,
			      i % 2 ? LOOP_THREAD : LOOP_WAIT);
		for (step = orders[i / 2]; *step; step++) {
			if (*step == 'd')
				ktw_datagram_destroy(&rig.beat.datagram);
			else if (*step == 's')
				ktw_sender_close(rig.sender);
			else
				ktw_close(rig.loop.wheel);
			if (step == orders[i / 2])
				EXPECT_TRUE(is_silent());
			EXPECT_EQ(-EINVAL, ktw_send_at(&rig.beat.datagram, 0));
			EXPECT_FALSE(ktw_datagram_stop(&rig.beat.datagram));
		}
		close(rig.fd);
		close(rig.receiver.fd);
		EXPECT_EQ(descriptors, count_descriptors());
	}
}

TEST_F(life, datagrams_may_be_freed_before_a_sender_whose_wheel_is_closed)
{
	struct beat *beat = malloc(sizeof(*beat));

	start_beating(_metadata, variant->backend, LOOP_WAIT);
	ASSERT_EQ(0, beat_init(beat, rig.sender, 0, &rig.receiver.address));
	ASSERT_EQ(0, ktw_send_every(&beat->datagram, 0, MS));
	free(beat);
	ktw_close(rig.loop.wheel);
	EXPECT_EQ(-EINVAL, beat_init(&(struct beat){ 0 }, rig.sender, 0,
				     &rig.receiver.address));
	ktw_sender_close(rig.sender);
	EXPECT_TRUE(is_silent());
}

static unsigned int freed;

static void free_datagram(struct ktw_datagram *datagram, int error, void *data)
{
	ktw_datagram_destroy(datagram);
	free(datagram);
	if (data)
		ktw_sender_close(data);
	__atomic_add_fetch(&freed, 1, __ATOMIC_RELEASE);
}

static void add_doomed(CHECKS, void *sender_to_close)
{
	struct ktw_datagram *datagram = malloc(sizeof(*datagram));

	ASSERT_EQ(0, ktw_datagram_init(datagram, rig.sender, 0, free_datagram,
				       sender_to_close));
	ASSERT_EQ(0, ktw_datagram_set(datagram, "", 0,
				      &rig.receiver.address.any, 16));
	ASSERT_EQ(0, ktw_send_every(datagram, 0, MS));
}

TEST_F(life, callback_may_free_its_datagram_and_close_its_sender)
{
	int threaded, i;

	for (threaded = 0; threaded < 2; threaded++) {
		freed = 0;
		start_beating(_metadata, variant->backend,
			      threaded ? LOOP_THREAD : LOOP_WAIT);
		for (i = 0; i < 50; i++)
			add_doomed(_metadata, NULL);
		shutdown(rig.fd, SHUT_WR);
		ASSERT_TRUE(loop_await(&rig.loop, &freed, 50));
		add_doomed(_metadata, rig.sender);
		ASSERT_TRUE(loop_await(&rig.loop, &freed, 51));
		rig.sender = NULL;
		rig_close(&rig);
	}
}

/* Each thread has a sender of its own, and they share the rig's datagram too. */
static void *use_at_random(void *seed)
{
	const struct ktw_retry_policy policy = { 100 * US, .max_attempts = 2 };
	uint64_t state = (uintptr_t)seed;
	struct ktw_sender *sender;
	struct beat own;
	int round, step;

	for (round = 0; round < 10; round++) {
		if (SENDER_OPEN(&sender, rig.loop.wheel, rig.fd, 0) ||
		    beat_init(&own, sender, 0, &rig.receiver.address))
			abort();
		for (step = 0; step < 50; step++) {
			struct beat *beat = step % 2 ? &own : &rig.beat;
			struct ktw_datagram *datagram = &beat->datagram;
			uint64_t soon = now_ns() + random_below(&state, MS);
			int call = random_below(&state, 5), err = 0;

			if (call == 0)
				err = ktw_send_at(datagram, soon);
			else if (call == 1)
				err = ktw_send_every(datagram, soon, MS);
			else if (call == 2)
				err = ktw_send_until_acked(datagram, &policy);
			else if (call == 3)
				err = beat_set(beat, "longer" + step % 6,
					       &rig.receiver.address);
			else
				ktw_datagram_stop(datagram);
			if (err)
				abort();
			sleep_ns(random_below(&state, 200 * US));
		}
		ktw_sender_close(sender);
	}
	return NULL;
}

TEST_F(life, threads_may_share_a_wheel_and_a_datagram)
{
	pthread_t threads[3];
	uintptr_t i;

	start_beating(_metadata, variant->backend, LOOP_THREAD);
	for (i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, use_at_random,
					    (void *)i));
	for (i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	ktw_datagram_stop(&rig.beat.datagram);
	EXPECT_TRUE(is_silent());
	EXPECT_GT(rig.receiver.count, 100);
	rig_close(&rig);
}

TEST_F(life, child_of_fork_cannot_disturb_the_parent)
{
	pid_t child;

	start_beating(_metadata, variant->backend, LOOP_WAIT);
	child = fork();
	if (!child) {
		bool right = ktw_send_at(&rig.beat.datagram, KTW_NEVER) ==
				     -ECHILD &&
			     !ktw_datagram_stop(&rig.beat.datagram);

		ktw_datagram_destroy(&rig.beat.datagram);
		rig_close(&rig);
		_exit(!right);
	}
	EXPECT_EQ(0, reap(child));
	receive_all(&rig.receiver);
	EXPECT_TRUE(await_datagram(&rig.loop, &rig.receiver));
	EXPECT_EQ(rig.reason, beat_info(&rig.beat).reason);
	rig_close(&rig);
}

/* Beats until it is told how to end, beside a child that has all its descriptors. */
static void beat_with_a_child(enum ktw_backend backend, int orders)
{
	struct ktw_sender *sender;
	struct ktw *wheel;
	char order;

	if (OPEN(&wheel, backend) ||
	    SENDER_OPEN(&sender, wheel, socket(AF_INET, SOCK_DGRAM, 0), 0, 0,
			KTW_NEVER) ||
	    beat_init(&rig.beat, sender, 0, &rig.receiver.address))
		_exit(1);
	if (!fork()) {
		poll(&(struct pollfd){ orders }, 1, -1);
		_exit(0);
	}
	ktw_send_every(&rig.beat.datagram, 0, MS);
	while (!readable(orders, 0))
		ktw_wait(wheel, ktw_now(wheel) + MS);
	if (read(orders, &order, 1) == 1 && order == 'k')
		raise(SIGKILL);
	if (order == 'x')
		execl("/bin/sleep", "sleep", "1", NULL);
	_exit(0);
}

TEST_F(life, beats_end_with_the_process_although_its_child_lives)
{
	const char *order;
	int orders[2];
	pid_t child;

	ASSERT_EQ(0, receiver_open(&rig.receiver, "127.0.0.1"));
	for (order = "ekx"; *order; order++) {
		ASSERT_EQ(0, pipe(orders));
		child = fork();
		if (!child) {
			close(orders[1]);
			beat_with_a_child(variant->backend, orders[0]);
		}
		ASSERT_TRUE(readable(rig.receiver.fd, PATIENCE / MS));
		ASSERT_EQ(1, write(orders[1], order, 1));
		EXPECT_EQ(*order == 'k' ? -SIGKILL : 0, reap(child));
		EXPECT_TRUE(is_silent());
		close(orders[0]);
		close(orders[1]);
	}
}

TEST_F(life, library_goes_on_when_the_modules_descriptor_is_closed)
{
	char path[32], target[32];
	int fd;

	start_beating(_metadata, variant->backend, LOOP_WAIT);
	for (fd = 3; fd < 100; fd++) {
		memset(target, 0, sizeof(target));
		sprintf(path, "/proc/self/fd/%d", fd);
		if (readlink(path, target, sizeof(target) - 1) > 0 &&
		    !strcmp(target, "/dev/ktwheel_send"))
			close(fd);
	}
	sleep_ns(20 * MS);
	receive_all(&rig.receiver);
	EXPECT_TRUE(await_datagram(&rig.loop, &rig.receiver));
	EXPECT_EQ(rig.reason ?: KTW_SEND_NO_MODULE,
		  beat_info(&rig.beat).reason);
	rig_close(&rig);
}

TEST_HARNESS_MAIN
