/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef _KTWHEEL_IDENTITY_H
#define _KTWHEEL_IDENTITY_H

#include <linux/types.h>

/**
 * struct ktwheel_identity - what the owner of a wheel tells the tracepoints
 * @serial: the wheel's number, which debugfs and fdinfo show too
 * @clock_id: the clock that its times are on
 * @clock_offset: what a time namespace adds to that clock
 * @callback_offset: how many bytes after the start of a node the address of its
 *	callback is stored, or 0 if the timers have no callbacks
 * @tick_shift: the logarithm of the tick; the wheel keeps this itself
 */
struct ktwheel_identity {
	__u32 serial;
	__s32 clock_id;
	__s64 clock_offset;
	__u32 callback_offset;
	__u32 tick_shift;
};

#endif /* _KTWHEEL_IDENTITY_H */
