/* SPDX-License-Identifier: MIT */
/* What ends a recording: its duration, its command or a signal. */
#ifndef RECORD_ENDING_H
#define RECORD_ENDING_H

#include <stdbool.h>
#include <stdint.h>

/* Holds back the signals that would kill. Returns a descriptor to poll. */
int ending_prepare(void);

/* Has the recording end after this long, unless it is 0. */
void ending_after(uint64_t duration_ns);

/* Starts a command, whose standard output goes to @output_fd. */
void ending_with(char **command, int output_fd);

/* Call it when the descriptor is readable. It terminates an unfinished command. */
bool ending_has_come(void);

/* The status with which the command ended the recording, as a shell has it; or 0. */
int ending_status(void);

#endif /* RECORD_ENDING_H */
