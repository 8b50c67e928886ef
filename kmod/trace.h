/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ktwheel

#if !defined(_KTWHEEL_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _KTWHEEL_TRACE_H

#include <ktwheel/node.h>
#include <linux/tracepoint.h>

/* clang-format off */
DECLARE_EVENT_CLASS(ktwheel_node,
	TP_PROTO(u32 wheel, const struct ktwheel_node *node),
	TP_ARGS(wheel, node),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u32, id)
			 __field(const void *, timer)
			 __field(u64, deadline)
			 __field(u64, due)
			 __field(u64, period)),
	TP_fast_assign(__entry->wheel = wheel;
		       __entry->id = node->id;
		       __entry->timer = node;
		       __entry->deadline = node->deadline;
		       __entry->due = node->due;
		       __entry->period = ktwheel_node_period(node);),
	TP_printk("wheel=%u id=%u timer=%p deadline=%llu due=%llu period=%llu",
		  __entry->wheel, __entry->id, __entry->timer,
		  __entry->deadline, __entry->due, __entry->period)
);

DEFINE_EVENT(ktwheel_node, ktwheel_arm,
	TP_PROTO(u32 wheel, const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

DEFINE_EVENT(ktwheel_node, ktwheel_cancel,
	TP_PROTO(u32 wheel, const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

DEFINE_EVENT(ktwheel_node, ktwheel_cascade,
	TP_PROTO(u32 wheel, const struct ktwheel_node *node),
	TP_ARGS(wheel, node)
);

TRACE_EVENT(ktwheel_expire,
	TP_PROTO(u32 wheel, const struct ktwheel_node *node),
	TP_ARGS(wheel, node),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u32, id)
			 __field(const void *, timer)
			 __field(u64, deadline)
			 __field(u64, late)),
	TP_fast_assign(__entry->wheel = wheel;
		       __entry->id = node->id;
		       __entry->timer = node;
		       __entry->deadline = node->deadline;
		       __entry->late = node->due - node->deadline;),
	TP_printk("wheel=%u id=%u timer=%p deadline=%llu late=%llu",
		  __entry->wheel, __entry->id, __entry->timer,
		  __entry->deadline, __entry->late)
);

/* The wheel's hrtimer is set, or stopped if @expires is all ones. */
TRACE_EVENT(ktwheel_program,
	TP_PROTO(u32 wheel, u64 expires),
	TP_ARGS(wheel, expires),
	TP_STRUCT__entry(__field(u32, wheel)
			 __field(u64, expires)),
	TP_fast_assign(__entry->wheel = wheel;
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
