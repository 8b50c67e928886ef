// SPDX-License-Identifier: MIT
#include "system.h"
#include "waits.h"

/* No other lock is taken while this one is held. */
static pthread_mutex_t lock;
static struct ktwheel_link waits;

void waits_reset(void)
{
	system_init_lock(&lock);
	ktwheel_list_init(&waits);
}

static const struct wait *wait_of(pthread_t thread)
{
	const struct ktwheel_link *link;

	for (link = waits.next; link != &waits; link = link->next) {
		const struct wait *wait = container_of(link, struct wait, link);

		if (pthread_equal(wait->waiter, thread))
			return wait;
	}
	return NULL;
}

bool waits_add(struct wait *wait, pthread_t awaited)
{
	const struct wait *next = wait;

	wait->waiter = pthread_self();
	wait->awaited = awaited;
	pthread_mutex_lock(&lock);
	while (next && !pthread_equal(next->awaited, wait->waiter))
		next = wait_of(next->awaited);
	if (!next)
		ktwheel_list_append(&waits, &wait->link);
	pthread_mutex_unlock(&lock);
	return !next;
}

void waits_remove(struct wait *wait)
{
	pthread_mutex_lock(&lock);
	ktwheel_list_remove(&wait->link);
	pthread_mutex_unlock(&lock);
}
