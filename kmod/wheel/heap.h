/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef _KTWHEEL_HEAP_H
#define _KTWHEEL_HEAP_H

#include <ktwheel/node.h>

/* A heap is a pointer to its earliest node, or NULL. */
void ktwheel_heap_add(struct ktwheel_node **heap, struct ktwheel_node *node);
void ktwheel_heap_del(struct ktwheel_node **heap, struct ktwheel_node *node);

#endif /* _KTWHEEL_HEAP_H */
