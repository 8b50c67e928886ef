/* SPDX-License-Identifier: GPL-2.0-only */
/* Watching for the longest delay to an interrupt, with ktwheel_irqoff.ko. */
#ifndef SELFTESTS_IRQOFF_H
#define SELFTESTS_IRQOFF_H

#include <err.h>
#include <sys/syscall.h>

#include "util.h"

#define IRQOFF_WORST "/sys/module/ktwheel_irqoff/parameters/worst_ns"

/* The probe slows emulation a great deal, so it is loaded only for the job. */
static inline void irqoff_begin(void)
{
	int module = open("/modules/ktwheel_irqoff.ko", O_RDONLY);

	if (syscall(SYS_finit_module, module, "", 0))
		err(1, "ktwheel_irqoff.ko");
	close(module);
	sleep_ns(20 * MS);
	write_text(IRQOFF_WORST, "0");
}

/* Returns the longest delay since then, in nanoseconds. */
static inline long irqoff_end(void)
{
	long worst = atol(read_text(IRQOFF_WORST));

	if (syscall(SYS_delete_module, "ktwheel_irqoff", 0))
		err(1, "cannot unload ktwheel_irqoff.ko");
	return worst;
}

#endif /* SELFTESTS_IRQOFF_H */
