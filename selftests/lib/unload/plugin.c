// SPDX-License-Identifier: GPL-2.0-only
/* A plug-in whose callback closes its wheel, says so, and goes on. It is C and C++. */
#include <ktwheel.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __cplusplus
#include <ktwheel.hpp>
extern "C" int run(int backend, int *callback_ended);
#else
int run(int backend, int *callback_ended);
#endif

#ifndef GO_ON_US
#define GO_ON_US 20000
#endif

static sem_t closed;
static int runs;

static void say_so_and_go_on(int *callback_ended)
{
	sem_post(&closed);
	usleep(GO_ON_US);
	__atomic_add_fetch(callback_ended, 1, __ATOMIC_RELAXED);
}

#ifdef __cplusplus
static void start(const struct ktw_options *options, int *callback_ended)
{
	auto *wheel = new ktwheel::wheel(*options);
	auto *timer = new ktwheel::timer;

	*timer = ktwheel::timer(*wheel, [=] {
		delete wheel;
		delete timer;

		say_so_and_go_on(callback_ended);
	});
	ktw_arm_at(timer->native_handle(), 0);
}
#else
static void close_wheel(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *callback_ended)
{
	ktw_close(ktw_timer_wheel(timer));
	say_so_and_go_on(callback_ended);
}

/* The timer is never destroyed. */
static void start(const struct ktw_options *options, int *callback_ended)
{
	static struct ktw_timer timer;
	struct ktw *wheel;

	if (ktw_open(&wheel, options) ||
	    ktw_timer_init(&timer, wheel, 0, close_wheel, callback_ended))
		abort();
	ktw_arm_at(&timer, 0);
}
#endif

/* Returns how often it has been called since the plug-in was loaded. */
int run(int backend, int *callback_ended)
{
	static struct ktw_options options;

	options.backend = (enum ktw_backend)backend;
	options.flags = KTW_THREAD;
	options.workers = 2;
	sem_init(&closed, 0, 0);
	start(&options, callback_ended);
	sem_wait(&closed);
	return ++runs;
}
