/* SPDX-License-Identifier: GPL-2.0-only */
/* The runs of a module's wheel, in which it makes its passes and calls its timers' callbacks. */
#ifndef _KTWHEEL_CALLBACKS_H
#define _KTWHEEL_CALLBACKS_H

#include "handle.h"

/* Sets up the engine of a new handle, so that callbacks run where @handle->hardirq says. */
/* They run on @cpu, or on any if that is negative. */
void ktwheel_callbacks_init(struct ktwheel *handle, int cpu);

/* Waits for a run to end. There will never be another. */
void ktwheel_callbacks_stop(struct ktwheel *handle);

#endif /* _KTWHEEL_CALLBACKS_H */
