// SPDX-License-Identifier: MIT
#include "../due.h"
#include "local.h"
#include "wheel/visit.h"

#define DEFAULT_MAX_TIMERS (1U << 22)

/* No interrupts are off here, so a pass can be longer than in the kernel. */
#define DEFAULT_BUDGET 512

static struct ktw *wheel_of(struct ktwheel_wheel *timers)
{
	return container_of(container_of(timers, struct local, timers),
			    struct ktw, state);
}

void local_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;

	ktwheel_wheel_init(timers, options->tick_ns ?: KTWHEEL_TICK_DEFAULT_NS,
			   wheel_time(wheel));
	wheel->tick_shift = timers->shift;
	wheel->info.budget = options->budget ?: DEFAULT_BUDGET;
	wheel->info.max_timers = options->max_timers ?: DEFAULT_MAX_TIMERS;
}

void local_file_at(struct ktw *wheel, struct timer *timer, uint64_t now)
{
	ktwheel_wheel_rewind(&local_of(wheel)->timers, now);
	ktwheel_wheel_move(&local_of(wheel)->timers, &timer->node,
			   timer->node.deadline, now);
}

int local_file_sparse(struct ktw *wheel, struct ktwheel_node *node,
		      uint64_t due)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;

	ktwheel_wheel_unfile(timers, node, 0);
	node->due = due;
	timers->stats.arms++;
	ktwheel_wheel_file(timers, node, due, 0);
	return local_filed(wheel);
}

int local_file_rare(struct ktw *wheel, struct ktwheel_node *node)
{
	ktwheel_wheel_file_rare(&local_of(wheel)->timers, node);
	return local_filed(wheel);
}

int local_slot_joined(struct ktw *wheel, const struct ktwheel_node *node,
		      const struct ktwheel_level *level)
{
	ktwheel_wheel_slot_joined(&local_of(wheel)->timers, node, level);
	return local_filed(wheel);
}

void local_forget(struct ktw *wheel, struct timer *timer)
{
	ktwheel_wheel_cancel(&local_of(wheel)->timers, &timer->node);
	timer->node.due = KTW_NEVER;
}

static __always_inline bool revise(struct ktwheel_wheel *timers,
				   struct ktwheel_node *node, u64 now)
{
	uint64_t deadline = node->deadline;

	if (deadline <= node->due)
		return true;
	if (unlikely(deadline == KTW_NEVER)) {
		node->due = KTW_NEVER;
		return false;
	}
	node->due = ktwheel_round(deadline, node->grain);
	/* A deadline that has passed does not wait for its tick or slack. */
	if (unlikely(deadline <= now))
		node->due = min_u64(node->due, now);
	return true;
}

static __always_inline void expire(struct ktwheel_wheel *timers,
				   struct ktwheel_node *node, u64 now)
{
	ktwheel_wheel_release(timers, node);
	due_add(wheel_of(timers), timer_of_node(node), now);
}

static int visit(struct ktwheel_wheel *timers, struct ktwheel_link *list,
		 u64 now, int budget)
{
	return ktwheel_wheel_visit(timers, list, now, budget, revise, expire);
}

/* Deals with a filed node that has been postponed or cancelled. */
static void move_revised(struct ktwheel_wheel *timers,
			 struct ktwheel_node *node)
{
	ktwheel_wheel_unfile(timers, node, 0);
	if (!revise(timers, node, 0))
		ktwheel_wheel_drop(timers, node);
	else if (node->due > timers->clock)
		ktwheel_wheel_refile(timers, node, 0);
	else
		ktwheel_wheel_make_ready(timers, node, timers->clock);
}

void local_collect_ready(struct ktw *wheel, unsigned int max)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;

	while (timers->stats.ready && due_count(wheel) < max) {
		struct ktwheel_node *node = ktwheel_node_of(timers->ready.next);

		/* The clock may have been set back since it was armed. */
		node->due = min_u64(node->due, timers->clock);
		if (node->deadline > node->due) {
			move_revised(timers, node);
		} else {
			ktwheel_wheel_unfile(timers, node, 0);
			expire(timers, node, node->due);
		}
	}
}

/*
 * Takes timers of the next tick early, which can spare the program a wake-up. The
 * search ends after a few that are not yet due.
 */
static noinline void collect_upcoming(struct ktwheel_wheel *timers,
				      uint64_t now)
{
	struct ktwheel_link *slot = ktwheel_wheel_next_slot(timers), *link;
	unsigned int waiting = 0;

	if (!slot)
		return;
	for (link = slot->next;
	     link != slot && waiting < KTWHEEL_UPCOMING_MAX;) {
		struct ktwheel_node *node = ktwheel_node_of(link);

		link = link->next;
		if (node->deadline > now) {
			waiting++;
		} else {
			ktwheel_wheel_unfile(timers, node, 0);
			expire(timers, node, now);
		}
	}
	if (ktwheel_list_empty(slot))
		ktwheel_wheel_find_next(timers);
}

void local_collect(struct ktw *wheel, unsigned int max, uint64_t now)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;

	if (unlikely(now < timers->clock))
		ktwheel_wheel_rewind(timers, now);
	if (unlikely(timers->stats.ready))
		local_collect_ready(wheel, max);
	while (now >= timers->next && due_count(wheel) < max) {
		ktwheel_wheel_advance(timers, now, (int)wheel->info.budget,
				      visit);
		if (!timers->behind)
			break;
	}
	ktwheel_wheel_skip_to(timers, now);
	if (timers->next - now <= wheel->info.tick_ns && due_count(wheel) < max)
		collect_upcoming(timers, now);
}

uint64_t local_skip_postponed(struct ktw *wheel, bool patient)
{
	struct ktwheel_wheel *timers = &local_of(wheel)->timers;
	unsigned int budget;

	for (budget = wheel->info.budget; budget; budget--) {
		struct ktwheel_link *slot = ktwheel_wheel_next_slot(timers);

		if (!slot)
			break;
		if (ktwheel_node_of(slot->next)->deadline <= timers->next)
			return local_best_pass(timers, slot, patient);
		move_revised(timers, ktwheel_node_of(slot->next));
		if (ktwheel_list_empty(slot))
			ktwheel_wheel_find_next(timers);
	}
	return timers->next;
}

int local_stats(struct ktw *wheel, struct ktwheel_stats *stats)
{
	*stats = local_of(wheel)->timers.stats;
	return 0;
}
