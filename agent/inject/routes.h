/* The functions that are routed: each that this library wraps and calls through NEXT(), and the
 * entry points of the program's allocator. */
#pragma once

#include <link.h>
#include <stdbool.h>

struct route {
	const char *name;
	const struct link_map *definer;
	/* What the program's references are bound to, and what they are to hold instead. */
	void *original, *wrapper;
};

/* Call it from a constructor, once. */
void routes_start(void);

/* The route for a reference to @name that holds @present: the one with that address, or else the
 * one that the loader would choose. NULL if there is none. */
struct route *routes_find(const char *name, const void *present);

/* The route that has this original or wrapper, or NULL. */
struct route *routes_find_address(const void *address);
