/* Knows the code of the allocators whose blocks are counted, so that their mappings are not. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Looks at the loaded objects before @first_late, which may be NULL. The blocks of an allocator
 * that came after the program's start are not counted. Call it once, before any wrapper can have a
 * listener. */
void allocator_code_find(const struct link_map *first_late);

/* Adds an object that holds a managed runtime. Hold the loader's list. */
void allocator_code_on_load(const struct dl_phdr_info *info);

bool allocator_code_holds(const void *address);
