/* Pairs each wrapper with the definition that it replaces. This library comes last in the loader's
 * list, so its next definitions are the program's first. */
#include "agent/inject/routes.h"

#include <string.h>

#include "agent/core/lookup.h"
#include "agent/inject/loader.h"
#include "agent/preload/allocators.h"
#include "agent/wrappers/next.h"

#define ROUTE_LIMIT 512
#define FILTER_SIZE 4096
#define HASHED_LETTERS 12

static struct route routes[ROUTE_LIMIT];
static size_t route_count;
/* By a hash: whether a route may have that name, or that address. Most have none. */
static bool by_name[FILTER_SIZE], by_address[FILTER_SIZE];

bool next_is_sanitized;

static size_t hash_of(const char *name)
{
	size_t hash = 0;
	for (size_t i = 0; i < HASHED_LETTERS && name[i]; i++)
		hash = hash * 33 + (unsigned char)name[i];
	return hash % FILTER_SIZE;
}

static size_t hash_of_address(const void *address)
{
	return ((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % FILTER_SIZE;
}

/* An object that came later may be unloaded, and is not in every other's scope. */
static const struct link_map *find_definer(const struct link_map *from, const char *name)
{
	for (; from != loader_first_late_object(); from = from->l_next)
		if (lookup_in(from, name))
			return from;
	return NULL;
}

void next_resolve_all(void)
{
	static _Atomic bool is_done;
	if (atomic_exchange(&is_done, true))
		return;
	next_is_sanitized = lookup_finds_sanitizer();
	for (struct next *next = next_first; next < next_end; next++) {
		const struct link_map *definer = find_definer(_r_debug.r_map, next->name);
		/* A linked agent has wrappers too, which these replace. */
		if (definer && lookup_in(definer, "profd_start"))
			definer = find_definer(definer->l_next, next->name);
		next->found = definer ? lookup_in(definer, next->name) : NULL;
	}
}

/* The program calls its own definitions directly. Routing only others' calls of them would show
 * blocks without their frees. */
static void add(const char *name, const struct link_map *definer, void *wrapper)
{
	if (!wrapper || !definer || definer == _r_debug.r_map || route_count == ROUTE_LIMIT)
		return;
	void *original = lookup_in(definer, name);
	const struct route *known = routes_find(name, original);
	if (known && known->original == original)
		return;
	routes[route_count++] = (struct route){ name, definer, original, wrapper };
	by_name[hash_of(name)] = true;
	by_address[hash_of_address(original)] = by_address[hash_of_address(wrapper)] = true;
}

void routes_start(void)
{
	const struct link_map *own = lookup_own_object();
	for (const struct next *next = next_first; next < next_end; next++)
		if (next->found)
			add(next->name, find_definer(_r_debug.r_map, next->name),
			    lookup_in(own, next->name));
	allocators_list(loader_first_late_object(), add);
	/* A C++ runtime that comes later must be bound to its own definitions. */
	lookup_withdraw("_Z");
	lookup_withdraw("__cxa_throw");
}

struct route *routes_find(const char *name, const void *present)
{
	struct route *first = NULL;
	if (!by_name[hash_of(name)])
		return NULL;
	for (struct route *route = routes; route < routes + route_count; route++) {
		if (strcmp(route->name, name) != 0)
			continue;
		if (present == route->original || present == route->wrapper)
			return route;
		first = first ?: route;
	}
	return first;
}

struct route *routes_find_address(const void *address)
{
	if (!by_address[hash_of_address(address)])
		return NULL;
	for (struct route *route = routes; route < routes + route_count; route++)
		if (address == route->original || address == route->wrapper)
			return route;
	return NULL;
}
