// SPDX-License-Identifier: GPL-2.0-only
/* Groups: machine */
/* The module's caps, its tracepoints, and what a program gets that may not use it. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/udp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "send.h"

#define PARAMETER(name) "/sys/module/ktwheel_send/parameters/" name
#define CGROUP "/sys/fs/cgroup/ktwheel-send-test"
#define TRACING "/sys/kernel/tracing/"

static struct rig rig;

FIXTURE(limits){};

FIXTURE_SETUP(limits)
{
	ASSERT_EQ(0, LOOP_OPEN(&rig.loop, LOOP_WAIT, KTW_BACKEND_KERNEL));
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	write_text(PARAMETER("max_user_mib"), "1024");
	write_text(PARAMETER("max_user_sockets"), "65536");
	write_text(TRACING "events/ktwheel_send/enable", "0");
	rmdir(CGROUP);
}

/* Opens another sender on the rig's socket, and returns what became of a datagram of its. */
static struct ktw_datagram_info send_by_new_sender(CHECKS)
{
	struct ktw_datagram_info info;
	struct ktw_sender *sender;
	struct beat beat;

	EXPECT_EQ(0, ktw_sender_open(&sender, rig.loop.wheel, rig.fd, NULL));
	EXPECT_EQ(0, beat_init(&beat, sender, 0, &rig.receiver.address));
	EXPECT_EQ(0, ktw_send_at(&beat.datagram, 0));
	while (!beat_info(&beat).sent && !beat.errors)
		loop_turn(&rig.loop, now_ns() + MS);
	info = beat_info(&beat);
	ktw_sender_close(sender);
	return info;
}

TEST_F(limits, library_sends_past_the_cap_on_sockets)
{
	struct ktw_datagram_info info;

	rig_complete(_metadata, &rig, 0, 0);
	ASSERT_EQ(0, write_text(PARAMETER("max_user_sockets"), "1"));
	info = send_by_new_sender(_metadata);
	EXPECT_EQ(KTW_SEND_LIMIT, info.reason);
	EXPECT_EQ(EDQUOT, info.refusal_errno);
	EXPECT_EQ(1, info.sent);
}

TEST_F(limits, library_sends_past_the_cap_on_memory_and_keeps_the_phase)
{
	uint64_t first = now_ns();

	rig_complete(_metadata, &rig, 0, 0);
	ASSERT_EQ(0, ktw_send_every(&rig.beat.datagram, first, 10 * MS));
	ASSERT_EQ(0, write_text(PARAMETER("max_user_mib"), "0"));
	ASSERT_EQ(0, beat_set(&rig.beat, "new", &rig.receiver.address));
	EXPECT_EQ(KTW_SEND_LIMIT, beat_info(&rig.beat).reason);
	while (rig.receiver.size != strlen("new"))
		ASSERT_TRUE(await_datagram(&rig.loop, &rig.receiver));
	EXPECT_EQ(0, (beat_info(&rig.beat).deadline_ns - first) % (10 * MS));

	ASSERT_EQ(0, write_text(PARAMETER("max_user_mib"), "1024"));
	while (beat_info(&rig.beat).reason)
		ASSERT_TRUE(await_datagram(&rig.loop, &rig.receiver));
}

static uint64_t kernel_memory(void)
{
	return strtoull(strstr(read_text(CGROUP "/memory.stat"), "\nkernel ") +
				strlen("\nkernel "),
			NULL, 10);
}

TEST_F(limits, memory_is_charged_to_the_cgroup)
{
	static struct beat beats[1000];
	static char text[4000];
	uint64_t before;
	unsigned int i;

	ASSERT_EQ(0, write_text("/sys/fs/cgroup/cgroup.subtree_control",
				"+memory"));
	ASSERT_EQ(0, mkdir(CGROUP, 0755));
	ASSERT_EQ(0, write_text(CGROUP "/cgroup.procs", "0"));
	rig_complete(_metadata, &rig, 0, 0);
	memset(text, 'x', sizeof(text) - 1);
	before = kernel_memory();
	for (i = 0; i < ARRAY_SIZE(beats); i++) {
		ASSERT_EQ(0, beat_init(&beats[i], rig.sender, 0,
				       &rig.receiver.address));
		ASSERT_EQ(0, beat_set(&beats[i], text, &rig.receiver.address));
		ASSERT_EQ(0, ktw_send_at(&beats[i].datagram, KTW_NEVER));
	}
	/* The cgroup's counters lag a little. */
	EXPECT_GT(kernel_memory() - before, sizeof(text) * i * 3 / 4);
}

TEST_F(limits, library_sends_for_a_user_who_may_not_open_the_device)
{
	struct ktw_datagram_info info;

	ASSERT_EQ(0, receiver_open(&rig.receiver, "127.0.0.1"));
	rig.fd = socket(AF_INET, SOCK_DGRAM, 0);
	ASSERT_EQ(0, seteuid(NOBODY));
	info = send_by_new_sender(_metadata);
	EXPECT_EQ(KTW_SEND_NO_MODULE, info.reason);
	EXPECT_EQ(EACCES, info.refusal_errno);
	EXPECT_EQ(1, info.sent);
}

TEST_F(limits, seccomp_filter_that_forbids_sending_is_not_gone_round)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendto, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sendmmsg, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct ktw_datagram_info info;

	rig_complete(_metadata, &rig, 0, 0);
	ASSERT_EQ(0, prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			   &(struct sock_fprog){ ARRAY_SIZE(code), code }));
	info = send_by_new_sender(_metadata);
	EXPECT_EQ(KTW_SEND_REFUSED, info.reason);
	EXPECT_EQ(0, info.sent);
}

TEST_F(limits, tracepoints_show_sending_pausing_and_declining)
{
	ASSERT_EQ(0, write_text(TRACING "events/ktwheel_send/enable", "1"));
	rig_complete(_metadata, &rig, 200 * MS, 0);
	ASSERT_EQ(0, ktw_send_every(&rig.beat.datagram, 0, 10 * MS));
	ASSERT_TRUE(await_datagram(&rig.loop, &rig.receiver));
	while (!strstr(read_text(TRACING "trace"), "ktwheel_send_pause: "))
		sleep_ns(50 * MS);
	ASSERT_EQ(0, set_option(rig.fd, IPPROTO_UDP, UDP_SEGMENT, 1000));
	while (!beat_info(&rig.beat).reason)
		loop_turn(&rig.loop, now_ns() + MS);
	EXPECT_NE(NULL, strstr(read_text(TRACING "trace"), " size=4 late="));
	EXPECT_NE(NULL, strstr(read_text(TRACING "trace"), " id=0 reason=2"));
}

int main(int argc, char **argv)
{
	return run_in_guest_only(argc, argv);
}
