/* SPDX-License-Identifier: GPL-2.0-only */
/* The tracepoints. ktwheel_send(4) describes their fields. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ktwheel_send

#if !defined(_KTWHEEL_SEND_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _KTWHEEL_SEND_TRACE_H

#include <linux/pid.h>
#include <linux/tracepoint.h>

#include "state.h"

/* clang-format off */
TRACE_EVENT(ktwheel_send_datagram,
	TP_PROTO(const struct datagram *datagram, u64 late, u64 missed,
		 int error),
	TP_ARGS(datagram, late, missed, error),
	TP_STRUCT__entry(__field(pid_t, owner)
			 __field(u32, id)
			 __field(u64, late)
			 __field(u64, missed)
			 __field(u32, size)
			 __field(int, error)),
	TP_fast_assign(__entry->owner = pid_nr(datagram->socket->outbox->owner);
		       __entry->id = datagram->id;
		       __entry->late = late;
		       __entry->missed = missed;
		       __entry->size = datagram->message->size;
		       __entry->error = error;),
	TP_printk("owner=%d id=%u size=%u late=%llu missed=%llu error=%d",
		  __entry->owner, __entry->id, __entry->size, __entry->late,
		  __entry->missed, __entry->error)
);

TRACE_EVENT(ktwheel_send_decline,
	TP_PROTO(const struct datagram *datagram, int reason),
	TP_ARGS(datagram, reason),
	TP_STRUCT__entry(__field(pid_t, owner)
			 __field(u32, id)
			 __field(int, reason)),
	TP_fast_assign(__entry->owner = pid_nr(datagram->socket->outbox->owner);
		       __entry->id = datagram->id;
		       __entry->reason = reason;),
	TP_printk("owner=%d id=%u reason=%d", __entry->owner, __entry->id,
		  __entry->reason)
);

TRACE_EVENT(ktwheel_send_pause,
	TP_PROTO(const struct datagram *datagram),
	TP_ARGS(datagram),
	TP_STRUCT__entry(__field(pid_t, owner)
			 __field(u32, id)),
	TP_fast_assign(__entry->owner = pid_nr(datagram->socket->outbox->owner);
		       __entry->id = datagram->id;),
	TP_printk("owner=%d id=%u", __entry->owner, __entry->id)
);
/* clang-format on */

#endif /* _KTWHEEL_SEND_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH send
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
