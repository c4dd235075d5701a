/* Names a place in a file's data. */
#pragma once

#include "stacks/symbols/name_pool.h"
#include "stacks/symbols/symbol_table.h"

/* As "queue+0x28"; where none of @variables, which may be NULL, holds it, as "libfoo.so+0x41a8". */
void variable_name(const struct symbol_table *variables, const char *path,
		   struct file_address address, struct name_pool *pool, struct frame_name *name);
