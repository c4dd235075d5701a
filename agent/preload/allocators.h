/* The entry points that jemalloc, tcmalloc and mimalloc have beside the malloc family. */
#pragma once

#include <stdbool.h>

#include "agent/preload/rebind.h"

/* Whether @object is one of the three. */
bool is_allocator(const struct link_map *object);

/* Gets in front of those that the program has begun with. */
void allocators_start(void);

typedef void entry_point_visitor(const char *name, const struct link_map *definer, void *wrapper);

/* Instead of that, changes nothing and tells of each entry point in the objects before @end, and of
 * libc's own where another allocator hides them. */
void allocators_list(const struct link_map *end, entry_point_visitor *visit);

/* Has recordings say so if an object that was loaded later is one. Hold the loader's list. */
void allocators_on_load(const struct dl_phdr_info *info);

/* Where one of them has replaced libc's malloc(), a handle or RTLD_DEEPBIND still reaches that.
 * Gets in front of it, if @rebinder's object is libc. */
void allocators_wrap_hidden_libc(struct rebinder *rebinder);
