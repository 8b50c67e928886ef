/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KTWHEEL_PARAMS_H
#define _KTWHEEL_PARAMS_H

/* These can change at any time, so use READ_ONCE(). */
extern unsigned int ktwheel_param_tick_ns;
extern unsigned int ktwheel_param_budget;
extern unsigned int ktwheel_param_max_timers;
extern unsigned int ktwheel_param_max_user_wheels;
extern unsigned int ktwheel_param_max_user_mib;

#endif /* _KTWHEEL_PARAMS_H */
