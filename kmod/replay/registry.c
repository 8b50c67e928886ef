// SPDX-License-Identifier: GPL-2.0-only
#include <linux/export.h>
#include <linux/mutex.h>
#include <linux/sched.h>
#include <linux/string.h>
#include <linux/wait.h>

#include "registry.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

static struct replay_system systems[KTWHEEL_REPLAY_MAX_SYSTEMS];
static DEFINE_MUTEX(systems_mutex);
static DECLARE_WAIT_QUEUE_HEAD(unused_wait);

#define for_each_place(system) \
	for (system = systems; system < systems + ARRAY_SIZE(systems); system++)

/* With no @name, this finds a free place. */
static struct replay_system *find(const char *name)
{
	struct replay_system *system;

	lockdep_assert_held(&systems_mutex);
	for_each_place(system) {
		if (system->ops ? name && !strcmp(system->ops->name, name) :
				  !name)
			return system;
	}
	return NULL;
}

static bool is_valid(const struct ktwheel_replay_ops *ops)
{
	size_t length = ops->name ? strlen(ops->name) : 0;

	return length && length < KTWHEEL_REPLAY_NAME_SIZE &&
	       strspn(ops->name, NAME_LETTERS) == length && ops->arm &&
	       ops->cancel && (ops->cancel_sync || ops->close);
}

int ktwheel_replay_register(const struct ktwheel_replay_ops *ops)
{
	struct replay_system *system;
	int err = 0;

	if (!is_valid(ops))
		return -EINVAL;
	mutex_lock(&systems_mutex);
	system = find(NULL);
	if (find(ops->name))
		err = -EEXIST;
	else if (!system)
		err = -ENOSPC;
	else
		*system = (struct replay_system){ .ops = ops };
	mutex_unlock(&systems_mutex);
	return err;
}
EXPORT_SYMBOL_GPL(ktwheel_replay_register);

void ktwheel_replay_unregister(const struct ktwheel_replay_ops *ops)
{
	struct replay_system *system;

	mutex_lock(&systems_mutex);
	system = find(ops->name);
	if (!WARN_ON(!system || system->ops != ops)) {
		WRITE_ONCE(system->leaving, true);
		wait_event_cmd(unused_wait, !system->users,
			       mutex_unlock(&systems_mutex),
			       mutex_lock(&systems_mutex));
		system->ops = NULL;
	}
	mutex_unlock(&systems_mutex);
}
EXPORT_SYMBOL_GPL(ktwheel_replay_unregister);

struct replay_system *replay_system_get(const char *name)
{
	struct replay_system *system;

	mutex_lock(&systems_mutex);
	system = find(name);
	if (system && system->leaving)
		system = NULL;
	if (system)
		system->users++;
	mutex_unlock(&systems_mutex);
	return system;
}

void replay_system_put(struct replay_system *system)
{
	mutex_lock(&systems_mutex);
	system->users--;
	mutex_unlock(&systems_mutex);
	wake_up_all(&unused_wait);
}

void replay_list_systems(struct ktwheel_replay_list *list)
{
	struct ktwheel_replay_entry *entry = list->systems;
	const struct replay_system *system;

	mutex_lock(&systems_mutex);
	for_each_place(system) {
		if (!system->ops || system->leaving)
			continue;
		strscpy(entry->name, system->ops->name, sizeof(entry->name));
		entry++->own_tick_ns = system->ops->own_tick_ns;
	}
	mutex_unlock(&systems_mutex);
}
