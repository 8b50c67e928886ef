/* SPDX-License-Identifier: MIT */
#ifndef REPLAY_INTERRUPTS_H
#define REPLAY_INTERRUPTS_H

#include <stdint.h>

/* All the interrupts that a CPU has taken. Like its parts, the sum wraps. */
uint32_t interrupts_on(int cpu);

#endif /* REPLAY_INTERRUPTS_H */
