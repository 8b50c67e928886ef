// SPDX-License-Identifier: GPL-2.0-only
/* Groups: scale */
/* With its default caps, the module sends for the largest users that the manual names. */
#include <sys/resource.h>

#include "send.h"

#define SOCKETS 10000
#define DATAGRAMS 1000000
#define RATE 100000
#define SPAN (SECOND / 2)

TEST(module_takes_a_million_datagrams_on_10000_sockets_at_100000_a_second)
{
	static struct ktw_sender *senders[SOCKETS];
	static struct beat beats[DATAGRAMS];
	static struct rig rig;
	uint64_t start;
	int i;

	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE,
			       &(struct rlimit){ 2 * SOCKETS, 2 * SOCKETS }));
	ASSERT_EQ(0, LOOP_OPEN(&rig.loop, LOOP_WAIT, KTW_BACKEND_KERNEL));
	rig_complete(_metadata, &rig, 0, 0);
	/* Keeping all those packets would take more of the one CPU than sending them. */
	ASSERT_EQ(0, set_option(rig.receiver.fd, SOL_SOCKET, SO_RCVBUF, 0));
	for (i = 0; i < SOCKETS; i++) {
		int fd = socket(AF_INET, SOCK_DGRAM, 0);

		ASSERT_EQ(0, ktw_sender_open(&senders[i], rig.loop.wheel, fd,
					     NULL));
		close(fd);
	}
	start = now_ns() + 60 * SECOND;
	for (i = 0; i < DATAGRAMS; i++) {
		ASSERT_EQ(0, beat_init(&beats[i], senders[i % SOCKETS], 0,
				       &rig.receiver.address));
		ASSERT_EQ(0, ktw_send_every(&beats[i].datagram,
					    start + i * (SECOND / RATE),
					    DATAGRAMS / RATE * SECOND));
	}
	ASSERT_LT(now_ns(), start);
	run_for(&rig.loop, start - now_ns());
	sleep_ns(SPAN + 5 * MS);
	for (i = 0; i < RATE * SPAN / SECOND; i++) {
		ASSERT_EQ(1, beat_info(&beats[i]).sent)
		TH_LOG("datagram %d", i);
	}
	ktw_dispatch(rig.loop.wheel, 0);
	for (i = 0; i < DATAGRAMS; i++)
		ASSERT_EQ(KTW_SEND_BY_MODULE, beat_info(&beats[i]).reason);
	EXPECT_TRUE(receive(&rig.receiver));
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
