/* SPDX-License-Identifier: MIT */
/* What the parts of "ktwheel replay" share: its settings and its results. */
#ifndef REPLAY_REPLAY_H
#define REPLAY_REPLAY_H

#include <ktwheel.h>
#include <replay/request.h>

#include "common/histogram.h"
#include "script.h"

#define MAX_TICKS 32
#define MAX_RUNS (KTWHEEL_REPLAY_MAX_SYSTEMS * MAX_TICKS)

/* In place of a tick: every timer fires at its deadline. */
#define TICK_EXACT 0

/* In place of a figure that a run does not measure. */
#define NOT_MEASURED INT64_MIN

/**
 * struct run - the trace on one timer system with one tick
 * @system: the name of the timer system
 * @tick_ns: the tick in use, or %TICK_EXACT; for hrtimer its slack, and for
 *	timer_list a jiffy
 * @lateness: of each callback that ran; an early one counts as 0
 * @early: callbacks that ran before their deadlines
 * @timers_expired: timers whose callback ran at least once
 * @overtaken: deadlines that had passed, with no callback yet, when a row moved
 *	or cancelled their timer
 * @is_wrong: the system has lost timers, or expired some that were not due
 * @slots: on each level of the wheel
 * @moves: timers that cascades moved
 * @wakeups: times that the wheel, or in real time the thread, woke
 * @interrupts: those that the timers caused
 * @syscalls: those that the library made
 * @behind_ns: the longest that a row waited past its time
 * @cost_ns: the CPU time that it all took
 * @calls_ns: the part of that spent in arms and cancels outside callbacks
 * @spread_ns: how far noise may have moved @cost_ns
 * @rank: 1 for the cheapest run, and so on
 * @lost: timers that never expired
 * @stray: expiries of timers that were not pending
 *
 * Those from @slots on may be %NOT_MEASURED. They are signed because some have a
 * baseline subtracted, which noise can make the larger.
 */
struct run {
	const char *system;
	uint64_t tick_ns;
	struct histogram lateness;
	uint64_t early;
	uint64_t timers_expired;
	uint64_t overtaken;
	bool is_wrong;
	int64_t slots;
	int64_t moves;
	int64_t wakeups;
	int64_t interrupts;
	int64_t syscalls;
	int64_t behind_ns;
	int64_t cost_ns;
	int64_t calls_ns;
	int64_t spread_ns;
	int64_t rank;
	int64_t lost;
	int64_t stray;
};

/**
 * struct replay - one use of the command
 * @path: the trace, or "-"
 * @plot_path: where to draw, or NULL
 * @in_kernel: the replay module runs the trace
 * @backend: otherwise, the library's backend
 * @ticks: as they were asked for
 * @tick_count: how many
 * @systems: with @in_kernel, the systems to run as a list with commas, or NULL for all
 * @hard: with @in_kernel, callbacks run in hard interrupts
 * @rounds: with @in_kernel, how often to make each run
 * @cpu: where to run, or -1 for anywhere
 * @script: the trace
 * @runs: the results so far
 * @run_count: how many
 */
struct replay {
	const char *path;
	const char *plot_path;
	bool in_kernel;
	enum ktw_backend backend;
	uint64_t ticks[MAX_TICKS];
	unsigned int tick_count;
	char *systems;
	bool hard;
	unsigned int rounds;
	int cpu;
	struct script script;
	struct run *runs[MAX_RUNS];
	unsigned int run_count;
};

/* Adds a run in which nothing has been measured yet. */
struct run *replay_add_run(struct replay *replay, const char *system,
			   uint64_t tick_ns);

/* Counts a callback. @has_expired is the timer's own note of having had one. */
void run_count_expiry(struct run *run, int64_t lateness_ns, bool *has_expired);

const char *replay_backend_name(const struct replay *replay);

/* The tick of a run as text, which lasts until the end of the block. */
#define TICK_NAME(run) \
	((run)->tick_ns == TICK_EXACT ? "exact" : PRETTY_NS((run)->tick_ns))

/* A wheel rounds its tick down to a power of two. */
static inline uint64_t tick_in_use(uint64_t tick_ns)
{
	return tick_ns ? 1ULL << (63 - __builtin_clzll(tick_ns)) : TICK_EXACT;
}

#endif /* REPLAY_REPLAY_H */
