// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sending: each stream is a datagram of 64 bytes on a period, at a random phase. They go to a
 * device that drops them, which "selftests/bench/plan send" sets up in a guest.
 *
 * The ideal program has no timers at all, only the streams in order of phase. It sleeps as long as
 * the tick allows, and then sends all that is due in one call. With SO_TXTIME the same program
 * hands over its datagrams well ahead, and the queueing discipline fq holds each until its time.
 *
 * The cost is that of the whole machine. Lateness is taken where a packet reaches the device.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <ktwheel.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/net_tstamp.h>
#include <linux/random.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../bench.h"

#define BATCH 64
#define BUSY_TASKS 4
#define NOBODY 65534

/* With SO_TXTIME the program wakes this often, and keeps twice as far ahead. */
#define TXTIME_TURN_NS (50 * MSEC)

SUBJECT(module, .name = "ktwheel-send",
	.summary = "datagrams, sent by ktwheel_send", .suits = FOR_SEND);
SUBJECT(alone, .name = "ktwheel-send-alone",
	.summary = "datagrams, sent by the library", .suits = FOR_SEND);
SUBJECT(ideal, .name = "ideal",
	.summary = "one sleep and one sendmmsg() a wake-up", .suits = FOR_SEND);
SUBJECT(fifo, .name = "ideal-fifo", .summary = "the same under SCHED_FIFO",
	.suits = FOR_SEND);
SUBJECT(txtime, .name = "txtime",
	.summary = "SO_TXTIME, with the queueing discipline fq",
	.suits = FOR_SEND);

struct payload {
	uint32_t stream;
	char rest[60];
};

static struct stream {
	uint64_t deadline;
	struct payload payload;
	struct ktw_datagram datagram;
} * streams;

static struct sockaddr_in peer;
static uint64_t period_ns, start_ns;
static struct ktw *wheel;
static unsigned int device;
static bool exact;
static int fd;

/* Until the generator is seeded, each IP identifier takes 11,000 instructions. */
static void seed_the_kernel(void)
{
	struct {
		struct rand_pool_info header;
		uint32_t bits[16];
	} seed = { .header = { 8 * sizeof(seed.bits), sizeof(seed.bits) } };

	must(or_errno(ioctl(open("/dev/random", O_WRONLY), RNDADDENTROPY,
			    &seed)),
	     "cannot seed the kernel");
}

static int by_deadline(const void *a, const void *b)
{
	const struct stream *left = a, *right = b;

	return (left->deadline > right->deadline) -
	       (left->deadline < right->deadline);
}

/* Device d0 has no queue. Those of d1 and d2 keep to the time exactly, and within a tick. */
static void open_socket(void)
{
	struct sock_txtime on = { .clockid = CLOCK_MONOTONIC };
	int room = 64 << 20;

	if (access("/sys/class/net/d0", F_OK) || !getenv("KTWHEEL_GUEST"))
		stop("unavailable");
	seed_the_kernel();
	device = run.subject != &txtime ? 0 : exact ? 1 : 2;
	peer = (struct sockaddr_in){
		AF_INET, htons(4000), { htonl(0x0a000002 | device << 16) }, {}
	};
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (run.subject != &txtime)
		return;
	must(or_errno(setsockopt(fd, SOL_SOCKET, SO_TXTIME, &on, sizeof(on)) ?:
			      setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room,
					 sizeof(room))),
	     "cannot use SO_TXTIME");
}

static void start_datagrams(void)
{
	struct ktw_options options = { .backend = run.subject == &module ?
							  KTW_BACKEND_KERNEL :
							  KTW_BACKEND_TIMERFD };
	struct ktw_sender *sender;
	uint32_t i;

	must(ktw_open(&wheel, &options), "cannot open a wheel");
	must(ktw_sender_open(&sender, wheel, fd, NULL), "cannot open a sender");
	for (i = 0; i < run.timers; i++) {
		struct ktw_datagram *datagram = &streams[i].datagram;

		must(ktw_datagram_init(datagram, sender, exact ? KTW_EXACT : 0, NULL, NULL) ?:
			     ktw_datagram_set(datagram, &streams[i].payload, sizeof(struct payload), (void *)&peer, sizeof(peer)) ?:
			     ktw_send_every(datagram, streams[i].deadline,
					    period_ns),
		     "cannot start a datagram");
	}
}

static void start_streams(void)
{
	uint32_t i;

	prctl(PR_SET_TIMERSLACK, 1);
	period_ns = run.timers * SEC / run.rate;
	start_ns = now_ns() + 100 * MSEC + run.timers * 20 * OP_ALLOWANCE_NS;
	streams = allocate(run.timers, sizeof(*streams));
	for (i = 0; i < run.timers; i++)
		streams[i].deadline = start_ns + random_between(0, period_ns);
	qsort(streams, run.timers, sizeof(*streams), by_deadline);
	for (i = 0; i < run.timers; i++)
		streams[i].payload.stream = i;
	if (run.subject == &module || run.subject == &alone)
		start_datagrams();
}

/* The message of each stream is made once, and twice in a row so that a batch never wraps. */
static struct mmsghdr *make_messages(void)
{
	struct mmsghdr *messages = allocate(2 * run.timers, sizeof(*messages));
	size_t control_size = run.subject == &txtime ? CMSG_SPACE(8) : 0;
	struct iovec *bytes = allocate(run.timers, sizeof(*bytes));
	uint32_t i;

	for (i = 0; i < run.timers; i++) {
		struct cmsghdr *control = allocate(1, CMSG_SPACE(8));

		*control = (struct cmsghdr){ .cmsg_len = CMSG_LEN(8),
					     .cmsg_level = SOL_SOCKET,
					     .cmsg_type = SCM_TXTIME };
		bytes[i] = (struct iovec){ &streams[i].payload,
					   sizeof(struct payload) };
		messages[i].msg_hdr = (struct msghdr){
			.msg_name = &peer,
			.msg_namelen = sizeof(peer),
			.msg_iov = &bytes[i],
			.msg_iovlen = 1,
			.msg_control = control_size ? control : NULL,
			.msg_controllen = control_size,
		};
		messages[run.timers + i] = messages[i];
	}
	return messages;
}

static struct mmsghdr *messages;
static uint32_t next;

/* Sends what is due by @time. As a datagram does, a stream leaves out the periods it has missed. */
static void send_due(uint64_t time, uint64_t now)
{
	bool has_missed = streams[next].deadline + period_ns <= now;
	uint32_t i;

	while (streams[next].deadline <= time) {
		uint32_t first = next, count = 0;

		do {
			struct stream *stream = &streams[next];

			if (run.subject == &txtime)
				memcpy(CMSG_DATA(
					       (struct cmsghdr *)messages[next]
						       .msg_hdr.msg_control),
				       &stream->deadline, 8);
			stream->deadline += period_ns;
			while (stream->deadline <= now)
				stream->deadline += period_ns;
			next = next + 1 < run.timers ? next + 1 : 0;
		} while (++count < min_u64(BATCH, run.timers) &&
			 streams[next].deadline <= time);
		if (sendmmsg(fd, &messages[first], count, 0) != (int)count)
			fail("cannot send", -errno);
	}
	/* After missed periods, another stream may be the first. */
	for (i = 0; has_missed && i < run.timers; i++)
		if (streams[i].deadline < streams[next].deadline)
			next = i;
}

static void send_until(uint64_t end)
{
	uint64_t ahead = run.subject == &txtime ? 2 * TXTIME_TURN_NS : 0;
	uint64_t now = now_ns();
	int ran = 1;

	while (wheel && ran > 0)
		ran = ktw_wait(wheel, end);
	must(ran, "cannot wait");
	if (!wheel && !messages)
		messages = make_messages();
	while (!wheel && now < end) {
		struct timespec time;

		send_due(now + ahead, now);
		time = to_timespec(ahead ? now + TXTIME_TURN_NS :
					   streams[next].deadline +
						   (exact ? 0 : TICK_NS));
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
		now = now_ns();
	}
}

static double packets_so_far(void)
{
	double packets = 0;
	char path[64];
	FILE *file;

	sprintf(path, "/sys/class/net/d%u/statistics/tx_packets", device);
	file = fopen(path, "r");
	if (!file || fscanf(file, "%lf", &packets) != 1)
		fail(path, -errno);
	fclose(file);
	return packets;
}

/* A run in which the library has stood in for the module does not count. */
static void check_who_has_sent(void)
{
	struct ktw_datagram_info info;
	uint32_t i;

	for (i = 0; run.subject == &module && i < run.timers; i++)
		if (ktw_datagram_get_info(&streams[i].datagram, &info) ||
		    info.reason)
			fail(ktw_send_reason_text(info.reason), 0);
}

void run_send(void)
{
	uint64_t length = run.samples * SEC / run.rate, from;
	double packets, cost;

	/* Counting needs a real-time priority, so the two would be the same. */
	if (run.subject == &fifo)
		stop("unsupported");
	open_socket();
	meter_count_sleeps();
	start_streams();
	send_until(start_ns + period_ns);

	packets = packets_so_far();
	from = now_ns();
	profile_begin();
	cost = meter_read();
	send_until(from + length);
	cost = meter_read() - cost;
	profile_pause();
	length = now_ns() - from;
	packets = packets_so_far() - packets;
	check_who_has_sent();
	if (packets < 0.95 * run.rate * length / SEC)
		stop("too-slow");
	profile_name(run.label, packets);
	report_cost("datagram", cost / packets);
}

void run_send_exact(void)
{
	exact = true;
	run_send();
}

static int open_capture(void)
{
	int capture =
		socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, htons(ETH_P_ALL));
	int on = 1, room = 256 << 20;

	must(or_errno(
		     setsockopt(capture, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof(on)) ?:
			     setsockopt(capture, SOL_SOCKET, SO_RCVBUFFORCE,
					&room, sizeof(room))),
	     "cannot capture");
	return capture;
}

/* Returns the stream of the next packet that has left, and stores its time; or returns -1. */
static int64_t take_packet(int capture, uint64_t *wall_clock)
{
	char control[CMSG_SPACE(sizeof(struct timespec))];
	struct {
		char headers[28];
		struct payload payload;
	} packet;
	struct timespec time;
	struct msghdr message;
	ssize_t size;

	do {
		message = (struct msghdr){
			.msg_iov = &(struct iovec){ &packet, sizeof(packet) },
			.msg_iovlen = 1,
			.msg_control = control,
			.msg_controllen = sizeof(control),
		};
		size = recvmsg(capture, &message, MSG_TRUNC);
	} while (size >= 0 && size != sizeof(packet));
	if (size < 0)
		return -1;
	memcpy(&time, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(time));
	*wall_clock = time.tv_sec * SEC + time.tv_nsec;
	return packet.payload.stream;
}

/* Lateness runs from the first deadline that a packet stands for. Any others have been missed. */
static void report_packets(int capture, uint64_t *deadlines, uint64_t end)
{
	double *late = allocate(2 * run.samples + run.timers, sizeof(*late));
	uint64_t offset = read_clock(CLOCK_REALTIME), time, missed = 0;
	size_t count = 0;
	int64_t stream;

	offset -= now_ns();
	while ((stream = take_packet(capture, &time)) >= 0) {
		uint64_t *deadline = &deadlines[stream], periods;

		time -= offset;
		if (time > end)
			break;
		/* The sender was preempted before the last packet, and did not see this period pass. */
		if (time < *deadline && missed &&
		    time >= *deadline - period_ns) {
			*deadline -= period_ns;
			missed--;
		}
		if (time < *deadline)
			fail("sent a datagram early, or twice", 0);
		periods = (time - *deadline) / period_ns;
		late[count++] = time - *deadline;
		missed += periods;
		*deadline += (periods + 1) * period_ns;
	}
	if (!count)
		fail("sent nothing", 0);
	report_lateness(late, count);
	report("missed", 100.0 * missed / (count + missed), "percent");
}

static void start_busy_task(void)
{
	pid_t child = fork();

	must(or_errno(child), "cannot fork");
	if (child)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		burn();
}

void run_send_busy(void)
{
	uint64_t *deadlines = allocate(run.timers, sizeof(*deadlines)), end;
	int capture;
	uint32_t i;

	exact = true;
	open_socket();
	capture = open_capture();
	start_streams();
	for (i = 0; i < run.timers; i++)
		deadlines[i] = streams[i].deadline;
	if (run.subject == &fifo)
		must(or_errno(sched_setscheduler(0,
						 SCHED_FIFO |
							 SCHED_RESET_ON_FORK,
						 &(struct sched_param){ 1 })),
		     "cannot use SCHED_FIFO");
	must(or_errno(setuid(NOBODY)), "cannot give up root");
	for (i = 0; i < BUSY_TASKS; i++)
		start_busy_task();
	end = start_ns + run.samples * SEC / run.rate;
	send_until(end);
	check_who_has_sent();
	report_packets(capture, deadlines, end);
}
