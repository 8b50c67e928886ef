/* SPDX-License-Identifier: MIT */
/* The histogram of -h, in the form that scripts for cyclictest read. */
#ifndef COLUMNS_H
#define COLUMNS_H

#include "run.h"

/* There is a column for each thread of the first method, then of the second, and so on. */
void columns_print(const struct run *run);

#endif /* COLUMNS_H */
