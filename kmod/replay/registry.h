/* SPDX-License-Identifier: GPL-2.0-only */
/* The timer systems that have been registered, and who is using them. */
#ifndef _KTWHEEL_REPLAY_REGISTRY_H
#define _KTWHEEL_REPLAY_REGISTRY_H

#include <ktwheel/replay.h>

#include "request.h"

/**
 * struct replay_system - a place in the registry
 * @ops: the system's calls, or NULL if the place is free
 * @users: how many replays are running on it
 * @leaving: it is being unregistered, so those must end; read without the lock
 */
struct replay_system {
	const struct ktwheel_replay_ops *ops;
	unsigned int users;
	bool leaving;
};

/* Returns the system, which stays until it is put, or NULL. */
struct replay_system *replay_system_get(const char *name);
void replay_system_put(struct replay_system *system);

/* Fills in @list, which is zeroed. */
void replay_list_systems(struct ktwheel_replay_list *list);

#endif /* _KTWHEEL_REPLAY_REGISTRY_H */
