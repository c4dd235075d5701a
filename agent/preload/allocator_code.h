/* Knows the code of the allocators whose blocks are counted, so that their mappings are not. */
#pragma once

#include <stdbool.h>

/* Looks at the objects that are loaded now. The blocks of a later allocator are not counted. */
void allocator_code_find(void);

bool allocator_code_holds(const void *address);
