/* SPDX-License-Identifier: GPL-2.0-only */
/* The memory that an outbox shares with its process: a slot for each datagram. */
#ifndef _KTWHEEL_SEND_SLOTS_H
#define _KTWHEEL_SEND_SLOTS_H

#include "state.h"

/* Returns the slot for @id with its counters at zero, or an ERR_PTR(). Needs the mutex. */
struct ktwheel_send_slot *slots_take(struct outbox *outbox, u32 id);

void slots_destroy(struct outbox *outbox);
int slots_map(struct file *file, struct vm_area_struct *vma);

#endif /* _KTWHEEL_SEND_SLOTS_H */
