/* SPDX-License-Identifier: MIT */
/*
 * The library's descriptors. A program may close them, as closefrom() does, and then get
 * their numbers for files of its own. These calls leave such files alone.
 *
 * None of them is a cancellation point.
 */
#ifndef KTW_DESCRIPTOR_H
#define KTW_DESCRIPTOR_H

#include <stdbool.h>

#include "racy.h"

/**
 * struct descriptor - a descriptor that the library has opened
 * @fd: its number, or -1 if there is none or it is known to be lost
 * @mark: how its open file can be recognised, or 0
 */
struct descriptor {
	int fd;
	int mark;
};

static inline int descriptor_fd(const struct descriptor *descriptor)
{
	return RACY_LOAD(descriptor->fd);
}

static inline void descriptor_forget(struct descriptor *descriptor)
{
	RACY_STORE(descriptor->fd, -1);
}

/* Takes the result of a call that opens a file. Returns 0, or that call's negative errno. */
int descriptor_take(struct descriptor *descriptor, int fd);

/* Closes it, unless the program has. Returns the number that this has freed, or -1. */
int descriptor_close(struct descriptor *descriptor);

/* Opens an eventfd that does not block. */
int descriptor_open_event(struct descriptor *descriptor);

/* Makes an eventfd readable or not, in DESCRIPTOR_EVENT_CALLS system calls. */
int descriptor_set_event(const struct descriptor *descriptor, bool readable);

#define DESCRIPTOR_EVENT_CALLS 2

#endif /* KTW_DESCRIPTOR_H */
