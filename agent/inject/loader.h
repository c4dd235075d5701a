/* What the routing must know of glibc's loader, which has no interface for it. Each fact is found
 * by watching the running loader, so no offset is built in. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Call it from a constructor. False if the loader is not as expected. */
bool loader_learn(void);

/* The first object that the program did not begin with. Those before it are never unloaded. */
const struct link_map *loader_first_late_object(void);

/* Whether the object's references are bound to the program's definitions first, as they are unless
 * it was loaded with RTLD_DEEPBIND. */
bool loader_binds_globally(const struct link_map *object);

/* While a thread holds the loader's locks, no other loads or unloads an object, or walks the list.
 */
void loader_lock(void);
/* Fails if any thread holds one, the caller included. It never waits, so it serves in a signal
 * handler, in the allocator, and under any lock of the program's. */
bool loader_try_lock(void);
void loader_unlock(void);
/* Whether loader_try_lock() is worth a try. */
bool loader_is_idle(void);
bool loader_is_held_by_caller(void);

/* In a child: releases the locks if a thread of the parent held them through this file. Returns
 * whether one did. */
bool loader_follow_fork(void);
