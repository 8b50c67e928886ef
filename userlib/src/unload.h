/* SPDX-License-Identifier: MIT */
/*
 * Unloading. A callback that has closed its wheel goes on running after ktw_close() has
 * returned, and so does its thread. The code of neither may be unmapped until that thread
 * has ended.
 */
#ifndef KTW_UNLOAD_H
#define KTW_UNLOAD_H

#include <stdbool.h>

/*
 * These come before a wheel is opened, and before one leaves something behind. They let
 * exit() be told from dlclose().
 */
void unload_note_open(void);
void unload_note_remains(void);

/* Notes that the caller runs callbacks. *@lingers will tell whether it is waited for. */
void unload_thread_began(const bool *lingers);

/* Makes unloading wait for one more thread. */
void unload_wait_for_thread(void);

/* Each thread that has begun calls this as it ends, and says whether it is waited for. */
void unload_thread_ending(bool awaited);

/* For a destructor with a priority: whether dlclose() is the cause, and not exit(). */
bool unload_in_progress(void);

#endif /* KTW_UNLOAD_H */
