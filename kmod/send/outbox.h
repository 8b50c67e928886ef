/* SPDX-License-Identifier: GPL-2.0-only */
/* The beginning and end of an outbox. */
#ifndef _KTWHEEL_SEND_OUTBOX_H
#define _KTWHEEL_SEND_OUTBOX_H

#include "state.h"

/* Opens and releases one. The first returns an ERR_PTR() on failure. */
struct outbox *outbox_create(void);
void outbox_destroy(struct outbox *outbox);

/* These need the mutex. */
int outbox_setup(struct outbox *outbox, const struct ktwheel_send_setup *setup);
void outbox_end(struct outbox *outbox);

#endif /* _KTWHEEL_SEND_OUTBOX_H */
