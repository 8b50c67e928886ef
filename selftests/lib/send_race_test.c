// SPDX-License-Identifier: GPL-2.0-only
/* Groups: network */
/*
 * Sending races against closing, killing, unloading, and changes of routes, devices and
 * namespaces. The debug kernel is what sees a fault; this checks that the races took place.
 */
#include "network.h"

#define DATAGRAMS 8
#define ROUNDS 12

/* Shared between the processes. */
static struct totals {
	uint64_t sent, failed, unloads;
} * totals;

/* Keeps datagrams going for a moment, and then ends them in one of several ways. */
static void send_briefly(uint64_t *seed)
{
	union address to[] = { address_of("10.1.0.2", htons(4000)),
			       address_of("fd01::2", htons(4000)) };
	int fd = socket(AF_INET6, SOCK_DGRAM, 0), i;
	struct beat beats[DATAGRAMS];
	struct ktw_sender *sender;
	struct loop loop;

	if (LOOP_OPEN(&loop, LOOP_WAIT, KTW_BACKEND_KERNEL) ||
	    SENDER_OPEN(&sender, loop.wheel, fd, 0, 0,
			random_below(seed, 2) * 5 * MS))
		abort();
	close(fd);
	for (i = 0; i < DATAGRAMS; i++)
		if (beat_init(&beats[i], sender, i / 4, &to[i % 2]) ||
		    ktw_send_between(&beats[i].datagram, 0, MS,
				     MS + i % 3 * MS))
			abort();
	loop_stall(&loop, now_ns() + random_below(seed, 10 * MS));
	run_for(&loop, random_below(seed, 30 * MS));
	for (i = 0; i < DATAGRAMS; i++) {
		struct ktw_datagram_info info = beat_info(&beats[i]);

		if (!info.reason)
			__atomic_add_fetch(&totals->sent, info.sent,
					   __ATOMIC_RELAXED);
		__atomic_add_fetch(&totals->failed, info.failed,
				   __ATOMIC_RELAXED);
		beat_set(&beats[i], "other", &to[!(i % 2)]);
	}
	if (random_below(seed, 2)) {
		ktw_sender_close(sender);
		sender = NULL;
	}
	loop_close(&loop);
	ktw_sender_close(sender);
}

static pid_t start_sending(uint64_t seed)
{
	pid_t child = fork();

	while (!child) {
		send_briefly(&seed);
		sleep_ns(random_below(&seed, 20 * MS));
	}
	return child;
}

static void try_to_reload(void)
{
	int module = open("/modules/ktwheel_send.ko", O_RDONLY);

	if (!syscall(SYS_delete_module, "ktwheel_send", O_NONBLOCK)) {
		totals->unloads++;
		if (syscall(SYS_finit_module, module, "", 0))
			abort();
	}
	close(module);
}

TEST(sending_survives_whatever_goes_away)
{
	uint64_t seed = 1;
	int round, i;

	totals = mmap(NULL, sizeof(*totals), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (round = 0; round < ROUNDS || !totals->sent || !totals->failed ||
			!totals->unloads;
	     round++) {
		pid_t children[2];

		ASSERT_LT(round, 10 * ROUNDS);
		/* The last namespace goes away with the last socket that is sent from. */
		network_enter(_metadata);
		for (i = 0; i < 2; i++)
			children[i] = start_sending(random_next(&seed));
		ASSERT_TRUE(IP("route del 10.1.0.0/24\n"
			       "route add 10.1.0.0/24 dev d1\n"
			       "route replace fd01::/64 dev d1\n"
			       "link set d0 down\nlink set d0 up\n"
			       "link del d1\nlink del d0\n" ADD_FIRST_DEVICE));
		ASSERT_EQ(0, unshare(CLONE_NEWNET));
		for (i = 0; i < 20; i++) {
			try_to_reload();
			sleep_ns(random_below(&seed, 5 * MS));
		}
		for (i = 0; i < 2; i++)
			kill(children[i], SIGKILL);
		try_to_reload();
		for (i = 0; i < 2; i++)
			ASSERT_EQ(-SIGKILL, reap(children[i]));
		try_to_reload();
	}
	TH_LOG("%llu sent, %llu failed, %llu unloads",
	       (unsigned long long)totals->sent,
	       (unsigned long long)totals->failed,
	       (unsigned long long)totals->unloads);
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
