// SPDX-License-Identifier: GPL-2.0-only
/* Groups: asan tsan module races */
/*
 * Random programs in which several threads and the callbacks use, move and destroy the same
 * timers, and open and close their wheels, in any order. ledger.h says what is expected.
 * The seed does not fix the order in which threads run, so a failure may need many runs.
 */
#include "ledger_calls.h"

#define THREADS 3
#define ROUNDS 3
#define STEPS_IN_ROUND 800
#define QUICK_PROGRAMS 12

/* How many a program uses at once, and how many in all. */
#define WHEELS 3
#define TIMERS 12
#define ALL_WHEELS 24
#define ALL_TIMERS 400

/* The most that the library may keep of a closed wheel. */
#define KEPT_AT_MOST (32 << 10)

/* Room for what the C library keeps of threads that have ended, but not for a wheel. */
#define HEAP_NOISE (18 << 10)

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

size_t __sanitizer_get_current_allocated_bytes(void);
#endif

static struct wheel all_wheels[ALL_WHEELS], *wheels[WHEELS];
static struct entry all_timers[ALL_TIMERS], *timers[TIMERS];
static unsigned int wheels_opened, timers_made, steps_left;
static enum ktw_backend backend;

/* Whether timers may be freed without being destroyed. */
static bool abandoning;

/* The program makes no more wheels or timers. */
static bool ending;

/* Where the main thread is, for the report of a hang. */
static const char *volatile waiting_for;

static void pause_for(uint64_t ns)
{
	UNLOCKED(sleep_ns(ns));
}

static struct wheel *pick_wheel(void)
{
	return wheels[pick(WHEELS)];
}

/* Callbacks prefer timers whose callbacks are running, so that they wait for each other. */
static struct entry *pick_timer(void)
{
	struct callback *callback = running_callbacks;

	if (!callback || pick(this_callback ? 3 : 8) > 1)
		return timers[pick(TIMERS)];
	while (callback->next && pick(2))
		callback = callback->next;
	return callback->entry;
}

static bool may_free(const struct entry *entry)
{
	return entry->memory && !entry->calls &&
	       (entry->destroyed || (abandoning && is_orphan(entry)));
}

static void free_if_allowed(struct entry *entry)
{
	void *memory = may_free(entry) ? take_memory(entry) : NULL;

	if (memory)
		UNLOCKED(free(memory));
}

static void destroy_and_free(struct entry *entry)
{
	destroy(entry);
	if (pick(4))
		free_if_allowed(entry);
}

/* Fills a place with a new timer, if possible in the memory of the last one there. */
static void make_timer(struct entry **place)
{
	struct wheel *wheel = pick_wheel();
	struct entry *old = *place;

	if (ending || timers_made == ALL_TIMERS || !may_use_wheel(wheel) ||
	    (old && old->memory && !may_free(old)))
		return;
	*place = &all_timers[timers_made++];
	initialise(*place, wheel, old ? take_memory(old) : NULL);
}

static void make_wheel(struct wheel **place)
{
	if (ending || wheels_opened == ALL_WHEELS ||
	    (*place && !(*place)->closed))
		return;
	*place = &all_wheels[wheels_opened++];
	open_wheel(*place, backend);
}

/* Frees timers whose wheel is about to be closed. Its threads still read any that were armed. */
static void free_before_closing(struct wheel *wheel)
{
	void *memory[TIMERS] = {};
	int i;

	for (i = 0; i < TIMERS; i++)
		if (timers[i] && timers[i]->wheel == wheel &&
		    !timers[i]->calls &&
		    (wheel->owner || !timers[i]->ever_armed))
			memory[i] = take_memory(timers[i]);
	unlock_ledger();
	for (i = 0; i < TIMERS; i++)
		free(memory[i]);
	lock_ledger();
}

static void close_wheel(struct wheel *wheel)
{
	if (!may_close(wheel))
		return;
	begin_closing(wheel);
	if (abandoning && !wheel->trims && pick(2))
		free_before_closing(wheel);
	finish_closing(wheel);
}

static void use_timer(struct entry *entry)
{
	unsigned int choice = pick(32);

	if (!may_use(entry))
		return;
	if (!entry->wheel && pick(4))
		attach(entry, pick_wheel());
	else if (is_orphan(entry) && !pick(3))
		abandoning ? free_if_allowed(entry) : destroy_and_free(entry);
	else if (choice < (this_callback ? 12 : 21))
		arm(entry);
	else if (choice < 23)
		cancel_sync(entry);
	else if (choice < 25)
		cancel(entry);
	else if (choice < 27)
		destroy_and_free(entry);
	else if (choice < 29)
		detach(entry);
	else if (choice < 31)
		inspect(entry);
	else
		set_slack(entry);
}

static void step(void)
{
	unsigned int choice = pick(100);

	steps_left--;
	if (choice < 66)
		use_timer(pick_timer());
	else if (choice < 76)
		make_timer(&timers[pick(TIMERS)]);
	else if (choice < 87)
		drive(pick_wheel());
	else if (choice < 93)
		pause_for(pick(200 * US));
	else if (choice < 97)
		make_wheel(&wheels[pick(WHEELS)]);
	else if (choice < 98)
		maintain(pick_wheel());
	else if (this_callback || !pick(4))
		close_wheel(pick_wheel());
}

static void run_callback(struct entry *entry, void *memory,
			 const struct ktw_expiry *expiry, bool last)
{
	struct callback callback;
	bool end_thread;

	lock_ledger();
	REQUIRE(memory == entry->memory);
	begin_callback(&callback, entry, expiry, last);
	/* ThreadSanitizer cannot see that a ring of waits orders what came before it. */
	publish(&entry->used);
	if (steps_left && pick(2))
		pause_for(pick(300 * US));
	while (steps_left && pick(6))
		step();
	if (steps_left && pick(4) && may_use(entry))
		arm(entry);
	/* Or periodic timers could keep a slow machine busy, and hide a lost wake-up. */
	if (!steps_left && may_use(entry))
		cancel(entry);
	end_thread = !this_thread && !pick(64);
	end_callback(&callback);
	unlock_ledger();
	if (end_thread)
		pthread_exit(NULL);
}

static void timer_fired(struct ktw_timer *timer,
			const struct ktw_expiry *expiry, void *data)
{
	run_callback(data, timer, expiry, true);
}

static void retry_fired(struct ktw_retry *retry, enum ktw_retry_event event,
			const struct ktw_expiry *expiry, void *data)
{
	run_callback(data, retry, expiry, event == KTW_RETRY_GIVE_UP);
}

static void *run_thread(void *number)
{
	this_thread = (uintptr_t)number;
	lock_ledger();
	while (steps_left)
		step();
	unlock_ledger();
	return NULL;
}

static void run_threads(void)
{
	pthread_t threads[THREADS];
	uintptr_t i;

	for (i = 0; i < THREADS; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, run_thread,
					(void *)(i + 1)));
	for (i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void wait_for_callbacks(void)
{
	waiting_for = "waiting for callbacks to return";
	while (running_callbacks)
		pause_for(100 * US);
}

static bool is_on_open_wheel(const struct entry *entry)
{
	return entry && entry->memory && !may_be_off_its_wheel(entry);
}

static void wait_for_expiry(struct entry *entry, struct arming *arming)
{
	waiting_for = "waiting for a timer that is due";
	arming->awaited = true;
	while (arming->awaited && arming->certain) {
		drive(entry->wheel);
		pause_for(50 * US);
	}
}

static void check_count_of_timers(struct wheel *wheel)
{
	struct ktw *ktw = hold_wheel(wheel);
	unsigned int count = 0, i;

	for (i = 0; i < TIMERS; i++)
		count += is_on_open_wheel(timers[i]) &&
			 timers[i]->wheel == wheel;
	UNLOCKED(REQUIRE(wheel_info(ktw).timers == count));
	release_wheel(wheel);
}

/* With no steps left, every timer that is certainly armed must fire or stay pending. */
static void settle(void)
{
	int i;

	wait_for_callbacks();
	for (i = 0; i < TIMERS; i++) {
		if (!is_on_open_wheel(timers[i]))
			continue;
		inspect(timers[i]);
		for_each_arming(arming, timers[i])
			if (arming->certain &&
			    arming->deadline < ledger_now() + HOUR / 2)
				wait_for_expiry(timers[i], arming);
	}
	for (i = 0; i < WHEELS; i++)
		if (may_use_wheel(wheels[i]))
			check_count_of_timers(wheels[i]);
}

static void dispose_of(struct entry *entry)
{
	if (may_use(entry) && !may_free(entry))
		destroy(entry);
	if (entry)
		free_if_allowed(entry);
}

static bool wheels_remain(void)
{
	int i;

	for (i = 0; i < WHEELS; i++)
		if (wheels[i] && !wheels[i]->closed)
			return true;
	return false;
}

static bool timers_remain(void)
{
	int i;

	for (i = 0; i < TIMERS; i++)
		if (timers[i] && timers[i]->memory)
			return true;
	return false;
}

/* Ends the wheels first, the timers first, or both by turns, while callbacks go on. */
static void end_program(void)
{
	enum {
		WHEELS_FIRST,
		TIMERS_FIRST,
		BY_TURNS
	} order = pick(3);

	waiting_for = "closing wheels and destroying timers";
	ending = true;
	while (wheels_remain() || timers_remain()) {
		if (order != TIMERS_FIRST || !timers_remain())
			close_wheel(pick_wheel());
		if (order != WHEELS_FIRST || !wheels_remain())
			dispose_of(timers[pick(TIMERS)]);
		if (!pick(16))
			pause_for(20 * US);
	}
	wait_for_callbacks();
}

static void run_program(void)
{
	int round;

	lock_ledger();
	memset(all_wheels, 0, sizeof(all_wheels));
	memset(wheels, 0, sizeof(wheels));
	memset(timers, 0, sizeof(timers));
	wheels_opened = 0;
	timers_made = 0;
	manual_time = 0;
	ending = false;
	for (round = 1; round <= ROUNDS; round++) {
		steps_left = STEPS_IN_ROUND;
		waiting_for = "waiting for the program's threads";
		UNLOCKED(run_threads());
		if (round < ROUNDS)
			settle();
	}
	steps_left = STEPS_IN_ROUND;
	end_program();
	unlock_ledger();
}

/* mallinfo2() would not do, because it also counts the caches of free memory. */
static size_t heap_in_use(void)
{
#ifdef __SANITIZE_ADDRESS__
	return __sanitizer_get_current_allocated_bytes();
#else
	return 0;
#endif
}

static int count_descriptors(void)
{
	int count = 0, fd;

	for (fd = 0; fd < 256; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* The library keeps the memory of threaded wheels for later ones, so it gets that first. */
static void warm_up(void)
{
	struct ktw *ktw[ALL_WHEELS];
	int i;

	for (i = 0; i < ALL_WHEELS; i++)
		REQUIRE(!OPEN(&ktw[i], KTW_BACKEND_MANUAL, KTW_THREAD));
	for (i = 0; i < ALL_WHEELS; i++)
		ktw_close(ktw[i]);
}

static void report_hang(int signal)
{
	fail_program(__FILE__, __LINE__, waiting_for);
}

/* A wheel that a callback has closed is freed when that thread ends. */
static void check_for_leaks(size_t most_heap, int descriptors)
{
	waiting_for = "waiting for the threads of closed wheels";
	ktw_wait_for_closed();
	/* That does nothing under ThreadSanitizer. */
#ifndef __SANITIZE_THREAD__
	REQUIRE(heap_in_use() <= most_heap);
	REQUIRE(count_descriptors() == descriptors);
#endif
}

static void run_programs(CHECKS, enum ktw_backend chosen, size_t may_keep)
{
	int descriptors = count_descriptors();
	size_t heap;

	backend = chosen;
	manual = backend == KTW_BACKEND_MANUAL;
	this_thread = MAIN_THREAD;
	signal(SIGALRM, report_hang);
	warm_up();
	heap = heap_in_use();
	while (begin_program(QUICK_PROGRAMS)) {
		alarm(TEST_TIMEOUT_DEFAULT);
		run_program();
		check_for_leaks(heap + may_keep + HEAP_NOISE, descriptors);
	}
#ifdef __SANITIZE_ADDRESS__
	EXPECT_EQ(0, __lsan_do_recoverable_leak_check());
#endif
	TH_LOG("%u programs, %lu callbacks, %lu rings (%lu across wheels), %lu closes from callbacks, %lu calls on orphans",
	       programs_begun, seen.callbacks, seen.rings,
	       seen.rings_across_wheels, seen.closes_from_callbacks,
	       seen.calls_on_orphans);
	EXPECT_GT(seen.callbacks, 0);
}

TEST_F_TIMEOUT(lib, programs_that_destroy_everything_agree_with_the_ledger,
	       INT_MAX)
{
	run_programs(_metadata, variant->backend, 0);
}

TEST_F_TIMEOUT(lib, programs_that_abandon_timers_agree_with_the_ledger, INT_MAX)
{
	abandoning = true;
	run_programs(_metadata, variant->backend, ALL_WHEELS * KEPT_AT_MOST);
}

TEST_HARNESS_MAIN
