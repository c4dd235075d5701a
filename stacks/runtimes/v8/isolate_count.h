/* Where V8 counts the isolates that a process has made. */
#pragma once

#include "base/range_index.h"
#include "stacks/target/image/elf_file.h"

/* Also in a file without symbols; or an empty range. */
struct range v8_find_isolate_count(const struct elf_file *file);
