/* SPDX-License-Identifier: MIT */
/* The measuring threads of "ktwheel latency". The main thread only watches them. */
#ifndef SAMPLER_H
#define SAMPLER_H

#include "run.h"

/*
 * Starts the threads on their CPUs and at their priority, or dies. They wait
 * for samplers_run(), and so do SIGINT and SIGTERM.
 */
void samplers_create(struct run *run);

/* Measures until a limit of the run or a signal, and joins the threads. */
void samplers_run(struct run *run);

#endif /* SAMPLER_H */
