// SPDX-License-Identifier: MIT
#include "../due.h"
#include "local.h"
#include "wheel/visit.h"

#define DEFAULT_MAX_TIMERS (1U << 22)

/* No interrupts are off here, so a pass can be longer than in the kernel. */
#define DEFAULT_BUDGET 512

static struct ktw *wheel_of(struct ktwheel_wheel *core)
{
	return container_of(container_of(core, struct local, core), struct ktw,
			    state);
}

void local_open(struct ktw *wheel, const struct ktw_options *options)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;

	ktwheel_wheel_init(core, options->tick_ns ?: KTWHEEL_TICK_DEFAULT_NS,
			   wheel_time(wheel));
	wheel->tick_shift = core->shift;
	wheel->info.budget = options->budget ?: DEFAULT_BUDGET;
	wheel->info.max_timers = options->max_timers ?: DEFAULT_MAX_TIMERS;
}

void local_file_at(struct ktw *wheel, struct timer *timer, uint64_t now)
{
	ktwheel_wheel_rewind(&local_of(wheel)->core, now);
	ktwheel_wheel_move(&local_of(wheel)->core, &timer->node,
			   timer->node.deadline, now);
}

int local_file_sparse(struct ktw *wheel, struct ktwheel_node *node,
		      uint64_t due)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;

	ktwheel_wheel_unfile(core, node, 0);
	node->due = due;
	core->stats.arms++;
	ktwheel_wheel_file(core, node, due, 0);
	return local_check_wakeup(wheel);
}

int local_file_rare(struct ktw *wheel, struct ktwheel_node *node)
{
	ktwheel_wheel_file_rare(&local_of(wheel)->core, node);
	return local_check_wakeup(wheel);
}

int local_slot_joined(struct ktw *wheel, const struct ktwheel_node *node,
		      const struct ktwheel_level *level)
{
	ktwheel_wheel_slot_joined(&local_of(wheel)->core, node, level);
	return local_check_wakeup(wheel);
}

void local_remove(struct ktw *wheel, struct timer *timer)
{
	ktwheel_wheel_cancel(&local_of(wheel)->core, &timer->node);
	timer->node.due = KTW_NEVER;
}

/* The ktwheel_revise_fn, which acts on a deadline that was only stored. */
static __always_inline bool revise(struct ktwheel_wheel *core,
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

static __always_inline void expire(struct ktwheel_wheel *core,
				   struct ktwheel_node *node, u64 now)
{
	ktwheel_wheel_release(core, node);
	due_add(wheel_of(core), timer_of_node(node), now);
}

static int visit(struct ktwheel_wheel *core, struct ktwheel_link *list, u64 now,
		 int budget)
{
	return ktwheel_wheel_visit(core, list, now, budget, revise, expire);
}

/* Drops a filed node that has been cancelled, or files it for its later deadline. */
static void move_revised(struct ktwheel_wheel *core, struct ktwheel_node *node)
{
	ktwheel_wheel_unfile(core, node, 0);
	if (!revise(core, node, 0))
		ktwheel_wheel_drop(core, node);
	else if (node->due > core->position)
		ktwheel_wheel_refile(core, node, 0);
	else
		ktwheel_wheel_make_ready(core, node, core->position);
}

void local_collect_ready(struct ktw *wheel, unsigned int max)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;

	while (core->stats.ready && due_count(wheel) < max) {
		struct ktwheel_node *node = ktwheel_node_of(core->ready.next);

		/* The clock may have been set back since it was armed. */
		node->due = min_u64(node->due, core->position);
		if (node->deadline > node->due) {
			move_revised(core, node);
		} else {
			ktwheel_wheel_unfile(core, node, 0);
			expire(core, node, node->due);
		}
	}
}

/*
 * Takes the timers of the next tick whose deadlines have passed, which can save the
 * program a wake-up. The search ends after a few whose deadlines have not.
 */
static noinline void collect_upcoming(struct ktwheel_wheel *core, uint64_t now)
{
	struct ktwheel_link *slot = ktwheel_wheel_next_slot(core), *link;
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
			ktwheel_wheel_unfile(core, node, 0);
			expire(core, node, now);
		}
	}
	if (ktwheel_list_empty(slot))
		ktwheel_wheel_find_next(core);
}

void local_collect(struct ktw *wheel, unsigned int max, uint64_t now)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;

	if (unlikely(now < core->position))
		ktwheel_wheel_rewind(core, now);
	if (unlikely(core->stats.ready))
		local_collect_ready(wheel, max);
	while (now >= core->next && due_count(wheel) < max) {
		ktwheel_wheel_advance(core, now, (int)wheel->info.budget,
				      visit);
		if (!core->behind)
			break;
	}
	ktwheel_wheel_skip_to(core, now);
	if (core->next - now <= wheel->info.tick_ns && due_count(wheel) < max)
		collect_upcoming(core, now);
}

uint64_t local_skip_postponed(struct ktw *wheel, bool prefer_late)
{
	struct ktwheel_wheel *core = &local_of(wheel)->core;
	unsigned int budget;

	for (budget = wheel->info.budget; budget; budget--) {
		struct ktwheel_link *slot = ktwheel_wheel_next_slot(core);

		if (!slot)
			break;
		if (ktwheel_node_of(slot->next)->deadline <= core->next)
			return local_best_pass(core, slot, prefer_late);
		move_revised(core, ktwheel_node_of(slot->next));
		if (ktwheel_list_empty(slot))
			ktwheel_wheel_find_next(core);
	}
	return core->next;
}

int local_stats(struct ktw *wheel, struct ktwheel_stats *stats)
{
	*stats = local_of(wheel)->core.stats;
	return 0;
}
