// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "memory.h"
#include "text.h"

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ?: 1, size);

	if (!memory)
		die("out of memory");
	return memory;
}

void *make_room(void *array, size_t *capacity, size_t count, size_t size)
{
	if (count <= *capacity)
		return array;
	*capacity = count + count / 2;
	array = reallocarray(array, *capacity, size);
	if (!array)
		die("out of memory");
	return array;
}
