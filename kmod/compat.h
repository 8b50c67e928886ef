/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The module is written for the newest kernel; this supplies what older ones
 * lack. Distributions backport, so Kbuild looks for each name in the headers.
 */
#ifndef _KTWHEEL_COMPAT_H
#define _KTWHEEL_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/timer.h>

#ifndef HAVE_hrtimer_setup
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*fn)(struct hrtimer *),
				 clockid_t clock_id, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock_id, mode);
	timer->function = fn;
}
#endif

#ifndef HAVE_vm_flags_set
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef HAVE_timer_delete
#define timer_delete del_timer
#endif

#ifndef HAVE_timer_delete_sync
#define timer_delete_sync del_timer_sync
#endif

/* Here it is the newer kernels that lack the call. poll_wait() tests the same. */
#ifndef HAVE_poll_does_not_wait
static inline bool poll_does_not_wait(const poll_table *table)
{
	return !table || !table->_qproc;
}
#endif

#endif /* _KTWHEEL_COMPAT_H */
