/* Source lines and inlined functions, from DWARF. A unit is read at the first address in it. */
#pragma once

#include "stacks/symbols/folding.h"
#include "stacks/symbols/symbol_names.h"
#include "stacks/target/image/debug_file.h"

/* One thread at a time. */
struct debug_info;

/* @alternate holds what dwz moved out of @file, or is NULL. The other arguments must outlive
 * the result, which is NULL where @file has no DWARF. */
struct debug_info *debug_info_open(struct elf_file *file, struct elf_file *alternate,
				   const struct debug_search *search, struct symbol_names *symbols,
				   struct name_pool *pool);
void debug_info_free(struct debug_info *info);

/* Fills the count and lines of @name, if it knows anything. The last line is named after @symbol,
 * unless that is NULL. Its function stays NULL where DWARF describes none. */
bool debug_info_find(struct debug_info *info, struct file_address address,
		     struct symbol_function *symbol, struct frame_name *name);

/* Adds what DWARF knows of the functions that may have been folded into the one at @address. */
void debug_info_add_evidence(struct debug_info *info, struct file_address address,
			     struct folding_evidence *evidence);

/* How many functions with no code of their own gcc may have folded into the one at @address. */
uint32_t debug_info_count_lost(struct debug_info *info, struct file_address address);

/* As dwarf_sections_are_unchanged(). */
bool debug_info_is_unchanged(const struct debug_info *info);
