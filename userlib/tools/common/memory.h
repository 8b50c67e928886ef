/* SPDX-License-Identifier: MIT */
/* Allocation that ends the program if it fails. */
#ifndef MEMORY_H
#define MEMORY_H

#include <stddef.h>

/* Returns zeroed memory to free. */
void *allocate(size_t count, size_t size);

/* Returns @array, moved if need be to hold @count. What it gains is not zeroed. */
void *make_room(void *array, size_t *capacity, size_t count, size_t size);

#endif /* MEMORY_H */
