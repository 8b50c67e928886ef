/* SPDX-License-Identifier: GPL-2.0-only */
/* The tracepoints. docs/experiments.md describes their fields. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ktwheel

#ifndef _KTWHEEL_TRACE_HELPERS
#define _KTWHEEL_TRACE_HELPERS

#include <ktwheel/kernel.h>

#include "wheel/identity.h"

static inline void *
ktwheel_traced_callback(const struct ktwheel_identity *wheel,
			const struct ktwheel_node *node)
{
	if (!wheel->callback_offset)
		return NULL;
	return *(void *const *)((const char *)node + wheel->callback_offset);
}

/* Of the slack of a process's timer, only the power of two that it is rounded to is kept. */
static inline u64 ktwheel_traced_slack(const struct ktwheel_identity *wheel,
				       const struct ktwheel_node *node)
{
	if (wheel->callback_offset)
		return container_of(node, struct ktwheel_timer, node)->slack_ns;
	return node->grain > wheel->tick_shift ? BIT_ULL(node->grain) : 0;
}

#endif /* _KTWHEEL_TRACE_HELPERS */

#if !defined(_KTWHEEL_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _KTWHEEL_TRACE_H

#include <linux/tracepoint.h>

/* clang-format off */
DECLARE_EVENT_CLASS(ktwheel_node,
	TP_PROTO(const struct ktwheel_identity *wheel,
		 const struct ktwheel_node *node),
	TP_ARGS(wheel, node),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u32, id)
			 __field(const void *, timer)
			 __field(u64, deadline)
			 __field(u64, due)
			 __field(u64, period)
			 __field(void *, function)
			 __field(s64, clock_offset)
			 __field(s32, clock)
			 __field(u64, slack)),
	TP_fast_assign(__entry->wheel = wheel->serial;
		       __entry->id = node->id;
		       __entry->timer = node;
		       __entry->deadline = node->deadline;
		       __entry->due = node->due;
		       __entry->period = ktwheel_node_period(node);
		       __entry->function = ktwheel_traced_callback(wheel, node);
		       __entry->clock_offset = wheel->clock_offset;
		       __entry->clock = wheel->clock_id;
		       __entry->slack = ktwheel_traced_slack(wheel, node);),
	TP_printk("wheel=%u id=%u timer=%p deadline=%llu due=%llu period=%llu function=%ps clock=%d clock_offset=%lld slack=%llu",
		  __entry->wheel, __entry->id, __entry->timer,
		  __entry->deadline, __entry->due, __entry->period,
		  __entry->function, __entry->clock, __entry->clock_offset,
		  __entry->slack)
);

DEFINE_EVENT(ktwheel_node, ktwheel_arm,
	TP_PROTO(const struct ktwheel_identity *wheel,
		 const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

DEFINE_EVENT(ktwheel_node, ktwheel_cancel,
	TP_PROTO(const struct ktwheel_identity *wheel,
		 const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

/* A module's call has done nothing, because its timer was not pending. */
DEFINE_EVENT(ktwheel_node, ktwheel_idle,
	TP_PROTO(const struct ktwheel_identity *wheel,
		 const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

DEFINE_EVENT(ktwheel_node, ktwheel_cascade,
	TP_PROTO(const struct ktwheel_identity *wheel,
		 const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

TRACE_EVENT(ktwheel_expire,
	TP_PROTO(const struct ktwheel_identity *wheel,
		 const struct ktwheel_node *node),
	TP_ARGS(wheel, node),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u32, id)
			 __field(const void *, timer)
			 __field(u64, deadline)
			 __field(u64, late)
			 __field(void *, function)),
	TP_fast_assign(__entry->wheel = wheel->serial;
		       __entry->id = node->id;
		       __entry->timer = node;
		       __entry->deadline = node->deadline;
		       __entry->late = node->due - node->deadline;
		       __entry->function = ktwheel_traced_callback(wheel, node);),
	TP_printk("wheel=%u id=%u timer=%p deadline=%llu late=%llu function=%ps",
		  __entry->wheel, __entry->id, __entry->timer,
		  __entry->deadline, __entry->late, __entry->function)
);

/* These take no timer, because the callback may free it. */
DECLARE_EVENT_CLASS(ktwheel_callback,
	TP_PROTO(const struct ktwheel_identity *wheel, u32 id, void *function),
	TP_ARGS(wheel, id, function),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u32, id)
			 __field(void *, function)),
	TP_fast_assign(__entry->wheel = wheel->serial;
		       __entry->id = id;
		       __entry->function = function;),
	TP_printk("wheel=%u id=%u function=%ps",
		  __entry->wheel, __entry->id, __entry->function)
);

DEFINE_EVENT(ktwheel_callback, ktwheel_callback_entry,
	TP_PROTO(const struct ktwheel_identity *wheel, u32 id, void *function),
	TP_ARGS(wheel, id, function)
);

DEFINE_EVENT(ktwheel_callback, ktwheel_callback_exit,
	TP_PROTO(const struct ktwheel_identity *wheel, u32 id, void *function),
	TP_ARGS(wheel, id, function)
);

/* The wheel's hrtimer is set, or stopped if @expires is all ones. */
TRACE_EVENT(ktwheel_program,
	TP_PROTO(const struct ktwheel_identity *wheel, u64 expires),
	TP_ARGS(wheel, expires),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u64, expires)),
	TP_fast_assign(__entry->wheel = wheel->serial;
		       __entry->expires = expires;),
	TP_printk("wheel=%u expires=%llu", __entry->wheel, __entry->expires)
);
/* clang-format on */

#endif /* _KTWHEEL_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
