// SPDX-License-Identifier: MIT
/*
 * A controller that runs at three rates and answers requests on a UDP socket,
 * all on one thread. ppoll() watches the socket, and the wheel gives it its
 * time-out. On PREEMPT_RT such a time-out wakes a real-time thread as promptly
 * as clock_nanosleep(), so the loop needs neither ktw_fd() nor a driver thread.
 *
 * It takes a real-time priority if it is allowed to.
 */
#include <errno.h>
#include <inttypes.h>
#include <ktwheel.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "example.h"
#include "udp.h"

#define SERVO_PERIOD_NS KTW_MSEC
#define PLANNER_PERIOD_NS (10 * KTW_MSEC)

/* The camera takes 30,000 frames in 1,001 seconds, which is 29.97 Hz. */
#define CAMERA_FRAMES 30000
#define CAMERA_SECONDS 1001

/* The run ends with this frame, which is due 1.001 s after the first. */
#define LAST_FRAME 31

#define REQUESTS 20
#define REQUEST_GAP_US 7300

struct task {
	struct ktw_timer timer;
	const char *name;
	void (*step)(uint64_t periods);
	uint64_t periods, missed, last_deadline_ns, worst_ns;
};

static struct ktw *wheel;

/* A client sets the goal, the planner the set-point, and the servo follows. */
static double goal, set_point, position, photographed;
static int answered;

static void servo_step(uint64_t periods)
{
	while (periods--)
		position += (set_point - position) / 10;
}

static void planner_step(uint64_t periods)
{
	while (periods--)
		set_point += (goal - set_point) / 4;
}

/* A frame that was missed cannot be made up for. */
static void camera_step(uint64_t periods)
{
	photographed = position;
}

static struct task servo = { .name = "servo", .step = servo_step };
static struct task planner = { .name = "planner", .step = planner_step };
static struct task camera = { .name = "camera", .step = camera_step };

static void on_period(struct ktw_timer *timer, const struct ktw_expiry *expiry,
		      void *data)
{
	uint64_t now = ktw_now(wheel);
	struct task *task = data;

	EXPECT(now >= expiry->deadline_ns);
	if (now - expiry->deadline_ns > task->worst_ns)
		task->worst_ns = now - expiry->deadline_ns;
	task->last_deadline_ns = expiry->deadline_ns;
	/* After a stall, one callback stands for all the periods that have ended. */
	task->periods += expiry->count;
	task->missed += expiry->count - 1;
	task->step(expiry->count);
}

/* Takes one request on each turn, so that a flood cannot hold up the timers. */
static void serve(int fd)
{
	double request;

	if (recv(fd, &request, sizeof(request), 0) != sizeof(request))
		return;
	goal = request;
	if (send(fd, &position, sizeof(position), 0) > 0)
		answered++;
}

static void run(int fd)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };

	while (camera.periods < LAST_FRAME || answered < REQUESTS) {
		int64_t left = ktw_timeout_ns(wheel);
		struct timespec timeout = { left / KTW_SEC, left % KTW_SEC };
		int ready =
			ppoll(&watched, 1, left < 0 ? NULL : &timeout, NULL);

		if (ready < 0 && errno != EINTR)
			err(1, "ppoll");
		/* The timers come first, whatever it was that ended the wait. */
		MUST(ktw_dispatch(wheel, 0));
		if (ready > 0)
			serve(fd);
	}
}

/* This stands in for another machine, which sends goals and reads positions. */
static void *client(void *data)
{
	struct pollfd watched = { .fd = *(int *)data, .events = POLLIN };

	for (int i = 1; i <= REQUESTS; i++) {
		double message = i;

		usleep(REQUEST_GAP_US);
		EXPECT(send(watched.fd, &message, sizeof(message), 0) > 0);
		EXPECT(poll(&watched, 1, 60000) == 1);
		EXPECT(recv(watched.fd, &message, sizeof(message), 0) > 0);
	}
	return NULL;
}

static void print_task(const struct task *task, uint64_t start)
{
	printf("%-8s %7" PRIu64 " %6" PRIu64 " %18" PRIu64 " %18" PRIu64 "\n",
	       task->name, task->periods, task->missed,
	       task->last_deadline_ns - start, task->worst_ns);
}

int main(void)
{
	struct task *tasks[] = { &servo, &planner, &camera };
	pthread_t client_thread;
	uint64_t start;
	int fds[2];

	/* Without a real-time priority, a time-out would be 50 microseconds late. */
	prctl(PR_SET_TIMERSLACK, 1UL);
	udp_pair(fds);
	MUST(ktw_open(&wheel, NULL));
	for (int i = 0; i < 3; i++)
		MUST(ktw_timer_init(&tasks[i]->timer, wheel, KTW_EXACT,
				    on_period, tasks[i]));
	MUST(-pthread_create(&client_thread, NULL, client, &fds[1]));
	/* These two calls need privileges. If they fail, the example still works. */
	mlockall(MCL_CURRENT);
	pthread_setschedparam(pthread_self(), SCHED_FIFO,
			      &(struct sched_param){ .sched_priority = 80 });

	start = ktw_now(wheel) + KTW_MSEC;
	MUST(ktw_arm_every(&servo.timer, start, SERVO_PERIOD_NS));
	MUST(ktw_arm_every(&planner.timer, start, PLANNER_PERIOD_NS));
	MUST(ktw_arm_rate(&camera.timer, start, CAMERA_FRAMES, CAMERA_SECONDS));
	run(fds[0]);
	pthread_join(client_thread, NULL);
	ktw_close(wheel);

	puts("task     periods missed  last deadline, ns worst lateness, ns");
	for (int i = 0; i < 3; i++)
		print_task(tasks[i], start);
	printf("answered %d requests; the last frame shows position %.1f\n",
	       answered, photographed);
	return 0;
}
