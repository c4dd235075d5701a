/* Where functions start and end by their unwind entries, which stripping leaves in place. */
#pragma once

#include "base/range_index.h"
#include "stacks/target/image/elf_file.h"

/* Fills and sorts @index from .eh_frame and .debug_frame. A range's value is its entry's size. */
void unwind_entries_read(struct elf_file *file, struct range_index *index);
