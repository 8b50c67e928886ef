/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Circular lists of nodes. A list's head is a link that belongs to no node. */
#ifndef _KTWHEEL_LIST_H
#define _KTWHEEL_LIST_H

#include <ktwheel/node.h>

#include "port.h"

static inline void ktwheel_list_init(struct ktwheel_link *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool ktwheel_list_empty(const struct ktwheel_link *head)
{
	return head->next == head;
}

static inline void ktwheel_list_append(struct ktwheel_link *head,
				       struct ktwheel_link *link)
{
	struct ktwheel_link *last = head->prev;

	link->next = head;
	link->prev = last;
	last->next = link;
	head->prev = link;
}

/* Moves all the nodes of the list @from to the place before @link. */
static inline void ktwheel_list_splice(struct ktwheel_link *link,
				       struct ktwheel_link *from)
{
	if (ktwheel_list_empty(from))
		return;
	from->next->prev = link->prev;
	link->prev->next = from->next;
	from->prev->next = link;
	link->prev = from->prev;
	ktwheel_list_init(from);
}

static inline void ktwheel_list_remove(const struct ktwheel_link *link)
{
	struct ktwheel_link *next = link->next, *prev = link->prev;

	next->prev = prev;
	prev->next = next;
}

static inline struct ktwheel_node *ktwheel_node_of(struct ktwheel_link *link)
{
	return container_of(link, struct ktwheel_node, link);
}

#endif /* _KTWHEEL_LIST_H */
