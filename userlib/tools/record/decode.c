// SPDX-License-Identifier: MIT
/* Fields are found by name, since their places and number vary between kernels. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <tracefs.h>
#include <unistd.h>

#include "common/text.h"
#include "callbacks.h"
#include "decode.h"
#include "probes.h"

/* The kernel's TRACE_FLAG_HARDIRQ and TRACE_FLAG_SOFTIRQ. */
#define FLAGS_IN_INTERRUPT (0x08 | 0x10)

#define HRTIMER_MODE_ABS 0

enum field {
	PID,
	FLAGS,
	TIMER,
	HRTIMER,
	WHEEL,
	ID,
	FUNCTION,
	EXPIRES,
	SOFTEXPIRES,
	DEADLINE,
	PERIOD,
	NOW,
	LATE,
	MODE,
	WAS_ARMED,
	CLOCKID,
	CLOCK,
	CLOCK_OFFSET,
	SLACK,
	PENDING,
	OLD_EXPIRES,
	FIELDS
};

static const char *const field_names[FIELDS] = {
	[PID] = "common_pid",
	[FLAGS] = "common_flags",
	[TIMER] = "timer",
	[HRTIMER] = "hrtimer",
	[WHEEL] = "wheel",
	[ID] = "id",
	[FUNCTION] = "function",
	[EXPIRES] = "expires",
	[SOFTEXPIRES] = "softexpires",
	[DEADLINE] = "deadline",
	[PERIOD] = "period",
	[NOW] = "now",
	[LATE] = "late",
	[MODE] = "mode",
	[WAS_ARMED] = "was_armed",
	[CLOCKID] = "clockid",
	[CLOCK] = "clock",
	[CLOCK_OFFSET] = "clock_offset",
	[SLACK] = "slack",
	[PENDING] = "pending",
	[OLD_EXPIRES] = "old_expires",
};

/*
 * A tracepoint, or a probe of ours on @function. @format is NULL unless it is wanted and the kernel
 * has it.
 */
static struct tracepoint {
	const char *name;
	enum timer_system system;
	enum event_kind kind;
	enum {
		REQUIRED,
		ON_SOME_KERNELS
	} presence;
	const char *function;
	enum probe_place place;
	enum {
		ALWAYS,
		IF_PENDING,
		IF_SOONER
	} moves;
	struct tep_event *format;
	struct tep_format_field *fields[FIELDS];
} tracepoints[] = {
#define TRACEPOINT(NAME, SYSTEM, KIND, PRESENCE)                               \
	{                                                                      \
		.name = NAME, .system = SYSTEM_##SYSTEM, .kind = EVENT_##KIND, \
		.presence = PRESENCE                                           \
	}
	TRACEPOINT("timer_init", TIMER_LIST, INIT, REQUIRED),
	TRACEPOINT("timer_start", TIMER_LIST, ARM, REQUIRED),
	TRACEPOINT("timer_cancel", TIMER_LIST, CANCEL, REQUIRED),
	TRACEPOINT("timer_expire_entry", TIMER_LIST, EXPIRE_AND_CALL, REQUIRED),
	TRACEPOINT("timer_expire_exit", TIMER_LIST, RETURN, REQUIRED),
	TRACEPOINT("hrtimer_init", HRTIMER, INIT, ON_SOME_KERNELS),
	TRACEPOINT("hrtimer_setup", HRTIMER, INIT, ON_SOME_KERNELS),
	TRACEPOINT("hrtimer_start", HRTIMER, ARM, REQUIRED),
	TRACEPOINT("hrtimer_start_expired", HRTIMER, EXPIRE, ON_SOME_KERNELS),
	TRACEPOINT("hrtimer_cancel", HRTIMER, CANCEL, REQUIRED),
	TRACEPOINT("hrtimer_expire_entry", HRTIMER, EXPIRE_AND_CALL, REQUIRED),
	TRACEPOINT("hrtimer_expire_exit", HRTIMER, RETURN, REQUIRED),
	TRACEPOINT("ktwheel_arm", KTWHEEL, ARM, REQUIRED),
	TRACEPOINT("ktwheel_cancel", KTWHEEL, CANCEL, REQUIRED),
	TRACEPOINT("ktwheel_idle", KTWHEEL, DELETE, REQUIRED),
	TRACEPOINT("ktwheel_cascade", KTWHEEL, CASCADE, REQUIRED),
	TRACEPOINT("ktwheel_expire", KTWHEEL, EXPIRE, REQUIRED),
	TRACEPOINT("ktwheel_callback_entry", KTWHEEL, CALL, REQUIRED),
	TRACEPOINT("ktwheel_callback_exit", KTWHEEL, RETURN, REQUIRED),
#undef TRACEPOINT
#define PROBE(NAME, FUNCTION, SYSTEM, KIND, PRESENCE, ...)       \
	{                                                        \
		.name = "ktw_" NAME, .function = FUNCTION,       \
		.system = SYSTEM_##SYSTEM, .kind = EVENT_##KIND, \
		.presence = PRESENCE, __VA_ARGS__                \
	}
#define ARM(FUNCTION, MOVES)                                       \
	PROBE(FUNCTION, FUNCTION, TIMER_LIST, MOD_TIMER, REQUIRED, \
	      .place = AT_ENTRY_OF_MOD_TIMER, .moves = MOVES)
#define DELETE(FUNCTION, SYSTEM, PRESENCE) \
	PROBE(FUNCTION, FUNCTION, SYSTEM, DELETE, PRESENCE)
#define WAIT(FUNCTION, SYSTEM, PRESENCE) \
	PROBE(FUNCTION, FUNCTION, SYSTEM, DELETE_AND_WAIT, PRESENCE)
#define END(FUNCTION, SYSTEM, PRESENCE)                                 \
	PROBE("end_" FUNCTION, FUNCTION, SYSTEM, END_OF_WAIT, PRESENCE, \
	      .place = AT_RETURN)
	ARM("mod_timer", ALWAYS),
	ARM("mod_timer_pending", IF_PENDING),
	ARM("timer_reduce", IF_SOONER),
	DELETE("del_timer", TIMER_LIST, ON_SOME_KERNELS),
	DELETE("timer_delete", TIMER_LIST, ON_SOME_KERNELS),
	DELETE("timer_shutdown", TIMER_LIST, ON_SOME_KERNELS),
	DELETE("timer_shutdown_sync", TIMER_LIST, ON_SOME_KERNELS),
	DELETE("try_to_del_timer_sync", TIMER_LIST, ON_SOME_KERNELS),
	DELETE("timer_delete_sync_try", TIMER_LIST, ON_SOME_KERNELS),
	WAIT("del_timer_sync", TIMER_LIST, ON_SOME_KERNELS),
	END("del_timer_sync", TIMER_LIST, ON_SOME_KERNELS),
	WAIT("timer_delete_sync", TIMER_LIST, ON_SOME_KERNELS),
	END("timer_delete_sync", TIMER_LIST, ON_SOME_KERNELS),
	DELETE("hrtimer_try_to_cancel", HRTIMER, REQUIRED),
	WAIT("hrtimer_cancel", HRTIMER, REQUIRED),
	END("hrtimer_cancel", HRTIMER, REQUIRED),
#undef END
#undef WAIT
#undef DELETE
#undef ARM
#undef PROBE
};

static const struct record_options *options;
static struct tep_handle *formats;
static struct tep_format_field *type_field;
static uint64_t jiffy;
static int long_size;
static bool lacks_probes;

static const char *group_of(const struct tracepoint *tracepoint)
{
	if (tracepoint->function)
		return probes_group();
	return tracepoint->system == SYSTEM_KTWHEEL ? "ktwheel" : "timer";
}

static _Noreturn void die_without(const struct tracepoint *tracepoint)
{
	if (errno == EACCES)
		die("cannot use tracefs; run as root");
	if (tracepoint->system != SYSTEM_KTWHEEL)
		die("this kernel has no tracepoint %s", tracepoint->name);
	if (access("/sys/module/ktwheel", F_OK))
		die("the ktwheel module is not loaded; run 'ktwheel check'");
	die("the ktwheel module has no tracepoint %s; load the one that came with this command",
	    tracepoint->name);
}

/* Returns NULL if the kernel has no such tracepoint. */
static struct tep_event *read_format(const struct tracepoint *tracepoint)
{
	const char *group = group_of(tracepoint);
	struct tep_event *format;
	char *text;
	int size;

	text = tracefs_event_file_read(NULL, group, tracepoint->name, "format",
				       &size);
	if (!text)
		return NULL;
	if (tep_parse_format(formats, &format, text, size, group))
		die("cannot understand the tracepoint %s", tracepoint->name);
	free(text);
	return format;
}

static void find_fields(struct tracepoint *tracepoint)
{
	struct tep_format_field **fields = tracepoint->fields;
	struct tep_event *format;

	/* The probes' offsets into a timer are those of a 64-bit kernel. */
	if (tracepoint->function &&
	    (long_size != 8 ||
	     !probe_add(tracepoint->name, tracepoint->function,
			tracepoint->place))) {
		lacks_probes |= tracepoint->presence == REQUIRED;
		return;
	}
	format = read_format(tracepoint);
	if (!format && tracepoint->presence == REQUIRED)
		die_without(tracepoint);
	if (!format)
		return;
	tracepoint->format = format;
	for (enum field field = 0; field < FIELDS; field++)
		fields[field] = tep_find_any_field(format, field_names[field]);
	type_field = tep_find_common_field(format, "common_type");
	if (fields[FUNCTION])
		long_size = fields[FUNCTION]->size;
}

void decode_prepare(const struct record_options *wanted)
{
	options = wanted;
	jiffy = jiffy_ns();
	tracefs_set_loglevel(TEP_LOG_NONE);
	tep_set_loglevel(TEP_LOG_NONE);
	if (!tracefs_tracing_dir())
		die("cannot find or mount tracefs%s",
		    geteuid() ? "; run as root" : "");
	formats = tep_alloc();
	if (!formats)
		die("out of memory");
	tep_set_file_bigendian(formats, tep_is_bigendian());
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		if (options->systems & BIT(tracepoints[i].system))
			find_fields(&tracepoints[i]);
}

void decode_list_tracepoints(void (*enable)(const char *group,
					    const char *name))
{
	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		if (tracepoints[i].format)
			enable(group_of(&tracepoints[i]), tracepoints[i].name);
}

bool decode_lacks_probes(void)
{
	return lacks_probes;
}

int decode_long_size(void)
{
	return long_size;
}

static uint64_t read_field(struct tep_format_field *field, const void *record)
{
	unsigned long long value = 0;

	if (field)
		tep_read_number_field(field, record, &value);
	return value;
}

/*
 * The deadline is the time-out that the caller asked for, counted from the call,
 * and not the jiffy that timer_list rounds it to.
 */
static void decode_timer_list(const uint64_t *value, struct event *event)
{
	int64_t timeout = value[EXPIRES] - value[NOW];

	if (long_size == 4)
		timeout = (int32_t)timeout;
	event->timer.id = value[TIMER];
	event->clock = CLOCK_MONOTONIC;
	event->clock_now = event->time;
	event->traces_own_cancel = true;
	if (__builtin_mul_overflow(MAX(timeout, 0), jiffy, &event->deadline) ||
	    __builtin_add_overflow(event->deadline, event->time,
				   &event->deadline))
		event->deadline = UINT64_MAX;
}

/* A call that finds the timer idle and leaves it so costs what a cancel would. */
static void decode_mod_timer(const struct tracepoint *probe, uint64_t *value,
			     struct event *event)
{
	if (probe->moves == IF_PENDING && !value[PENDING])
		event->kind = EVENT_DELETE;
	if (probe->moves == IF_SOONER && value[PENDING] &&
	    (int64_t)(value[EXPIRES] - value[OLD_EXPIRES]) >= 0) {
		event->kind = EVENT_MOD_TIMER_IN_VAIN;
		value[EXPIRES] = value[OLD_EXPIRES];
	}
}

/* Kernels that have was_armed trace no cancel for a move or an expiry. */
static void decode_hrtimer(const struct tracepoint *tracepoint,
			   const uint64_t *value, struct event *event)
{
	event->timer.id = value[tracepoint->function ? TIMER : HRTIMER];
	event->clock = tracepoint->fields[CLOCKID] ? (int32_t)value[CLOCKID] :
						     UNKNOWN_CLOCK;
	event->clock_now = value[NOW];
	event->deadline = MAX((int64_t)value[SOFTEXPIRES], 0);
	if ((int64_t)value[EXPIRES] > (int64_t)event->deadline)
		event->slack = value[EXPIRES] - event->deadline;
	event->traces_own_cancel = !tracepoint->fields[WAS_ARMED];
	event->may_be_restart = value[MODE] == HRTIMER_MODE_ABS &&
				event->context.interrupt;
}

static void decode_ktwheel(const uint64_t *value, struct event *event)
{
	event->timer.id = value[ID];
	event->timer.wheel = value[WHEEL];
	event->clock = value[CLOCK];
	event->clock_offset = value[CLOCK_OFFSET];
	event->clock_now = value[DEADLINE] + value[LATE];
	event->deadline = value[DEADLINE];
	event->period = value[PERIOD];
	event->slack = value[SLACK];
}

static const struct tracepoint *tracepoint_of(const void *record)
{
	int type = read_field(type_field, record);

	for (size_t i = 0; i < ARRAY_SIZE(tracepoints); i++)
		if (tracepoints[i].format && tracepoints[i].format->id == type)
			return &tracepoints[i];
	return NULL;
}

bool decode_record(const void *record, struct event *event)
{
	const struct tracepoint *tracepoint = tracepoint_of(record);
	uint64_t value[FIELDS];

	if (!tracepoint)
		return false;
	for (enum field field = 0; field < FIELDS; field++)
		value[field] = read_field(tracepoint->fields[field], record);
	event->kind = tracepoint->kind;
	event->timer.system = tracepoint->system;
	event->context.pid = value[PID];
	event->context.interrupt = value[FLAGS] & FLAGS_IN_INTERRUPT;
	if (event->kind == EVENT_MOD_TIMER) {
		/* A timer that has been shut down has no function, and cannot be armed. */
		if (!value[FUNCTION])
			return false;
		decode_mod_timer(tracepoint, value, event);
	}
	if (tracepoint->system == SYSTEM_TIMER_LIST)
		decode_timer_list(value, event);
	else if (tracepoint->system == SYSTEM_HRTIMER)
		decode_hrtimer(tracepoint, value, event);
	else if (options->wheel < 0 || options->wheel == (int64_t)value[WHEEL])
		decode_ktwheel(value, event);
	else
		return false;
	if (tracepoint->fields[FUNCTION])
		event->callback = callback_at(value[FUNCTION]);
	return true;
}
