// SPDX-License-Identifier: GPL-2.0-only
/* Module parameters. Each refuses a value outside its bounds. */
#include <linux/ktwheel.h>
#include <linux/moduleparam.h>

#include "params.h"

#define BOUNDED_PARAM(name, initial, min, max, description)                   \
	unsigned int ktwheel_param_##name = (initial);                        \
	static int set_##name(const char *text, const struct kernel_param *p) \
	{                                                                     \
		return param_set_uint_minmax(text, p, min, max);              \
	}                                                                     \
	module_param_call(name, set_##name, param_get_uint,                   \
			  &ktwheel_param_##name, 0644);                       \
	MODULE_PARM_DESC(name, description)

BOUNDED_PARAM(tick_ns, KTWHEEL_TICK_DEFAULT_NS, KTWHEEL_TICK_MIN_NS,
	      KTWHEEL_TICK_MAX_NS, "tick of a new wheel (default 100000)");
BOUNDED_PARAM(budget, KTWHEEL_BUDGET_DEFAULT, KTWHEEL_BUDGET_MIN,
	      KTWHEEL_BUDGET_MAX,
	      "timers per pass on a new wheel (default 128)");
BOUNDED_PARAM(max_timers, 1U << 22, 1, 1U << 28,
	      "largest capacity of a new wheel (default 4194304)");
BOUNDED_PARAM(max_user_wheels, 4096, 1, 1U << 20,
	      "wheels that one user may have open (default 4096)");
BOUNDED_PARAM(max_user_mib, 1024, 1, 1U << 20,
	      "MiB of kernel memory for one user's wheels (default 1024)");
