/* The paths of source files, from the line tables of DWARF's units. */
#pragma once

#include "stacks/symbols/dwarf_entry.h"
#include "stacks/symbols/name_pool.h"

struct source_paths {
	struct name_pool *pool;
	/* The pool's copies, by libdw's. */
	GHashTable *shown, *canonical;
};

void source_paths_init(struct source_paths *paths, struct name_pool *pool);
void source_paths_clear(struct source_paths *paths);

/* The path that @number stands for in the line table of @unit, as libdw has it; or NULL. */
const char *source_path_in(Dwarf_Die *unit, Dwarf_Attribute *number);

/* Both take such a @path or NULL. The second spells a file alike in all units that include it. */
const char *source_paths_keep(struct source_paths *paths, Dwarf_Die *unit, const char *path);
const char *source_paths_keep_canonical(struct source_paths *paths, Dwarf_Die *unit,
					const char *path);
