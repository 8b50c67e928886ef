// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two event loops, each on a thread with timers of its own, that hand connections
 * to each other.
 *
 * Every millisecond each thread gets a burst of packets for random connections of
 * its own. A packet arms its connection's timer for 100 to 300 ms later, and a
 * connection gets one every 40 ms on average, so about one arm in a hundred
 * expires. After run.handovers packets in 1,000, the thread detaches the timer and
 * puts the connection in the other thread's inbox. That thread attaches the timer
 * on its next turn. With a shared subject the timer stays where it is.
 *
 * The cost is what the machine spends beyond the same loops with no timers,
 * divided by the packets.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "../bench.h"

#define THREADS 2
#define TURN_NS MSEC
#define TURNS_PER_PACKET 40
#define MIN_TIMEOUT_NS (100 * MSEC)
#define MAX_TIMEOUT_NS (300 * MSEC)

/* Turns are counted, not time, because a busy host may stall the process. */
#define WARM_UP_TURNS 300
#define MEASURED_TURNS 1000
#define PACKET_TURNS (WARM_UP_TURNS + MEASURED_TURNS)
#define LOST_AFTER_TURNS 10000

/**
 * struct connection - what the workload expects of a timer
 * @deadline: when it is due, or 0 if it is not pending
 * @owner: the worker that has it, or NULL while it is in an inbox
 */
struct connection {
	_Atomic uint64_t deadline;
	const struct worker *owner;
};

struct id_list {
	uint32_t *ids;
	uint32_t count;
};

/**
 * struct worker - one thread and its event loop
 * @thread: the thread
 * @socket: a periodic timerfd that stands in for the socket
 * @turns: how many turns its loop has had
 * @turns_waited: how many turns it has had since the last packet of any worker
 * @owned: its connections
 * @outbox: the connections that it has given up in this turn
 * @lock: protects @inbox
 * @inbox: the connections that it has been given
 *
 * It is aligned so that two workers share no cache line.
 */
struct worker {
	pthread_t thread;
	int socket;
	uint32_t turns;
	uint32_t turns_waited;
	struct id_list owned;
	struct id_list outbox;
	pthread_mutex_t lock;
	struct id_list inbox;
} __attribute__((aligned(64)));

struct totals {
	double cost;
	double packets;
};

static const struct subject *subject;
static int (*detach)(uint32_t id);
static int (*attach)(uint32_t id, uint64_t deadline);

static struct connection *connections;
static struct worker workers[THREADS];
static __thread struct worker *self;
static pthread_barrier_t barrier;

/* How many workers have not yet had their last packet. */
static atomic_uint sending;
static _Atomic uint64_t packets, handovers;
static struct totals at_begin, at_end;

static void add_id(struct id_list *list, uint32_t id)
{
	list->ids[list->count++] = id;
}

static void check_expiry(uint32_t id)
{
	struct connection *connection = &connections[id];
	uint64_t deadline = connection->deadline;
	bool due = deadline && deadline <= now_ns();

	/* On a shared wheel, a packet can move the timer as its callback starts. */
	if (!subject->shared && !due)
		fail("delivered a timer early, or twice", 0);
	if (!subject->shared && connection->owner != self)
		fail("delivered a timer on the wrong thread", 0);
	if (due)
		atomic_compare_exchange_strong(&connection->deadline, &deadline,
					       0);
}

static void empty_inbox(void)
{
	uint32_t next = self->owned.count;

	pthread_mutex_lock(&self->lock);
	while (self->inbox.count)
		add_id(&self->owned, self->inbox.ids[--self->inbox.count]);
	pthread_mutex_unlock(&self->lock);

	for (; next < self->owned.count; next++) {
		uint32_t id = self->owned.ids[next];

		connections[id].owner = self;
		must(attach(id, connections[id].deadline), "cannot attach");
	}
}

static void empty_outbox(void)
{
	struct worker *other = &workers[(self - workers + 1) % THREADS];

	handovers += self->outbox.count;
	pthread_mutex_lock(&other->lock);
	while (self->outbox.count)
		add_id(&other->inbox, self->outbox.ids[--self->outbox.count]);
	pthread_mutex_unlock(&other->lock);
}

static void receive_packet(void)
{
	uint32_t *place =
		&self->owned.ids[random_between(0, self->owned.count)];
	uint64_t deadline =
		turn_time + random_between(MIN_TIMEOUT_NS, MAX_TIMEOUT_NS);
	uint32_t id = *place;

	atomic_store_explicit(&connections[id].deadline, deadline,
			      memory_order_relaxed);
	must(subject->arm(id, deadline), "cannot arm");
	if (random_between(0, 1000) >= run.handovers)
		return;
	must(detach(id), "cannot detach");
	connections[id].owner = NULL;
	*place = self->owned.ids[--self->owned.count];
	add_id(&self->outbox, id);
}

static void receive_burst(void)
{
	uint32_t burst = run.timers / THREADS / TURNS_PER_PACKET ?: 1, count;

	for (count = 0; count < burst && self->owned.count; count++)
		receive_packet();
	packets += count;
	empty_outbox();
}

static struct totals read_totals(void)
{
	return (struct totals){ .cost = meter_read(), .packets = packets };
}

static bool has_pending_timer(void)
{
	uint32_t i;

	for (i = 0; i < self->owned.count; i++)
		if (connections[self->owned.ids[i]].deadline)
			return true;
	return false;
}

/* After the last packet, a loop goes on until all its timers have expired. */
static bool take_packets(void)
{
	bool inbox_is_final = !sending;
	uint64_t ticks;

	must(or_errno(read(self->socket, &ticks, sizeof(ticks))),
	     "cannot read the timerfd");
	turn_time = now_ns();
	if (self == workers && self->turns == WARM_UP_TURNS) {
		profile_begin();
		at_begin = read_totals();
	} else if (self == workers && self->turns == PACKET_TURNS) {
		at_end = read_totals();
		profile_pause();
	}

	empty_inbox();
	if (self->turns++ < PACKET_TURNS) {
		receive_burst();
		return true;
	}
	if (self->turns == PACKET_TURNS + 1)
		sending--;
	if (inbox_is_final && ++self->turns_waited > LOST_AFTER_TURNS)
		fail("a timer was lost: it never expired", 0);
	return !inbox_is_final ||
	       (subject != no_subject && has_pending_timer());
}

static void open_worker(void)
{
	uint32_t index = self - workers, id;

	self->owned.ids = allocate(run.timers, sizeof(uint32_t));
	self->outbox.ids = allocate(run.timers, sizeof(uint32_t));
	self->inbox.ids = allocate(run.timers, sizeof(uint32_t));
	pthread_mutex_init(&self->lock, NULL);
	if (subject != no_subject)
		open_instance((struct setup){ .timers = run.timers });
	for (id = index * run.timers / THREADS;
	     id < (index + 1) * run.timers / THREADS; id++) {
		if (subject->create)
			must(subject->create(id), "cannot create a timer");
		connections[id].owner = self;
		add_id(&self->owned, id);
	}
}

/* The bursts of all threads come together, on the multiples of TURN_NS. */
static void open_socket(void)
{
	const struct itimerspec setting = {
		.it_value = to_timespec((now_ns() / TURN_NS + 1) * TURN_NS),
		.it_interval = to_timespec(TURN_NS),
	};

	self->socket = timerfd_create(CLOCK_MONOTONIC, 0);
	must(or_errno(self->socket), "cannot create a timerfd");
	must(or_errno(timerfd_settime(self->socket, TFD_TIMER_ABSTIME, &setting,
				      NULL)),
	     "cannot set the timerfd");
}

static void *work(void *worker)
{
	int i;

	self = worker;
	/* A subject's @open is not safe to call from two threads at once. */
	for (i = 0; i < THREADS; i++) {
		if (self == &workers[i])
			open_worker();
		pthread_barrier_wait(&barrier);
	}
	open_socket();
	must(subject->loop(self->socket, take_packets), "the loop failed");
	close(self->socket);
	return NULL;
}

static int leave_attached(uint32_t id)
{
	return 0;
}

static int already_attached(uint32_t id, uint64_t deadline)
{
	return 0;
}

/* Returns the cost of a packet. */
static double play(const struct subject *player, const char *name)
{
	int i;

	subject = player;
	detach = subject->shared ? leave_attached :
		 subject->detach ?:
				   subject->cancel;
	attach = subject->shared ? already_attached :
		 subject->attach ?:
				   subject->arm;
	connections = allocate(run.timers, sizeof(*connections));
	sending = THREADS;
	handovers = 0;
	stage_begin();
	for (i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){};
		must(-pthread_create(&workers[i].thread, NULL, work,
				     &workers[i]),
		     "cannot start a thread");
	}
	for (i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
	profile_name(name, at_end.packets - at_begin.packets);
	return (at_end.cost - at_begin.cost) /
	       (at_end.packets - at_begin.packets);
}

void run_threads(void)
{
	double baseline;

	if (run.timers < THREADS)
		stop("unsupported");
	expired = check_expiry;
	/* The kernel would otherwise add 50 microseconds to a time-out. */
	prctl(PR_SET_TIMERSLACK, 1);
	pthread_barrier_init(&barrier, NULL, THREADS);
	meter_count_sleeps();
	meter_count_all_threads();
	baseline = play(no_subject, "baseline");
	report_cost("packet", play(run.subject, run.label) - baseline);
	report_cost("bare-loop", baseline);
	report("handovers", handovers, "connections");
}
