/* What a file that holds V8 tells of itself. */
#pragma once

#include "base/range_index.h"
#include "stacks/runtimes/v8/constants.h"
#include "stacks/runtimes/v8/layout.h"

/* 0 if the file holds no V8 that describes itself. */
uint32_t v8_find_version(const struct elf_file *file);
/* Gives NULL, or what continues "profd cannot read FILE, since". */
const char *v8_find_layout(const struct v8_constants *constants, uint32_t version,
			   struct v8_layout *layout);
/* The builtins and the interpreter, also in a file without symbols; or an empty range. */
struct range v8_find_builtins(const struct elf_file *file);
