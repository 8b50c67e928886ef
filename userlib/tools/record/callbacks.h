/* SPDX-License-Identifier: MIT */
/* The names of the kernel's functions, and which of them the options choose. */
#ifndef RECORD_CALLBACKS_H
#define RECORD_CALLBACKS_H

#include "event.h"
#include "options.h"

/* Reads the symbols now, since a module may be gone before its events are read. */
void callbacks_prepare(struct record_options *options);

/* The device's timers have the address 0, whose name is empty. */
const struct callback *callback_at(uint64_t address);

#endif /* RECORD_CALLBACKS_H */
