/* SPDX-License-Identifier: MIT */
/* The results of "ktwheel latency", as text, JSON and CSV. */
#ifndef REPORT_H
#define REPORT_H

#include <stdio.h>

#include "run.h"

void report_progress(const struct run *run);
void report_text(const struct run *run);
void report_json(const struct run *run);
void report_csv(const struct run *run, FILE *out);

#endif /* REPORT_H */
