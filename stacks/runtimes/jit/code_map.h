/* The compiled code of one process through time. New code ends whatever lay at its addresses. */
#pragma once

#include "stacks/runtimes/jit/code.h"

/* Past this much memory, a map takes no more code. */
#define CODE_MAP_BUDGET ((size_t)256 << 20)

/* Told of code that enters the map, and takes over code that leaves it. */
struct code_map_owner {
	void (*entered)(void *data, struct jit_code *code);
	void (*left)(void *data, struct jit_code *code);
	void *data;
};

typedef struct code_map code_map;

/* Without an @owner, code that leaves is freed. */
struct code_map *code_map_new(const struct code_map_owner *owner);
/* All its code leaves. */
void code_map_free(struct code_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(code_map, code_map_free)

/* Takes @code over. It holds at once on free addresses, and else from its own time on. Code that is
 * older than what it overlaps is dropped, and a repeated record only fills in what was missing. */
void code_map_add(struct code_map *map, struct jit_code *code);

/* Moves the map's present on to @time. */
void code_map_advance(struct code_map *map, uint64_t time);

/* Drops all code that lies between two addresses, wholly or in part. */
void code_map_remove(struct code_map *map, uint64_t start, uint64_t end);

/* NULL where there is none. Good until the next change. */
struct jit_code *code_map_find(struct code_map *map, uint64_t address);

/* The last word on the code that starts at @start, though its time may not have come; or NULL. */
const struct jit_code *code_map_newest(struct code_map *map, uint64_t start);

/* How many pieces were dropped for the budget's sake. */
uint64_t code_map_dropped(const struct code_map *map);
