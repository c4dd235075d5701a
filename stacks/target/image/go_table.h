/* Go's own table of functions (.gopclntab, Go 1.2 and later), which stripping leaves in place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/address.h"
#include "base/names.h"

struct elf_file;
struct go_table;

struct go_function {
	/* Lives as long as the table. */
	const char *name;
	struct file_address start, end;
	/* The runtime's own marks: nothing calls it; it moves to another stack. */
	bool is_top_frame, switches_stack;
	/* Where the function's record lies in the table. */
	uint32_t record;
};

/* NULL where @file has no such table. */
struct go_table *go_table_open(const struct elf_file *file);
void go_table_free(struct go_table *table);

/* Cause and cure where Go built @file, and its @table is NULL or has not checked out; else NULL. */
const char *go_table_problem(const struct go_table *table, const struct elf_file *file);

/* Whether C code can call any of its functions. */
bool go_table_has_callbacks(const struct go_table *table);

/* The function that holds @address. Reads only, so any thread may call these. */
bool go_table_find(const struct go_table *table, struct file_address address,
		   struct go_function *function);

/* The first function of this @name; with @switches_stack, among those that do. Goes through the
 * whole table. */
bool go_table_find_named(const struct go_table *table, const char *name, bool switches_stack,
			 struct go_function *function);

/* The bytes between the stack pointer and the return address at @address, and the first address
 * at which that changes. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 struct file_address address, uint32_t *size, struct file_address *until);

/* Writes the functions inlined at @address, innermost first, and last @function itself.
 * Returns how many: at least 1, and at most @capacity, which is 2 or more. Where there are more,
 * or some cannot be read, the last but one is empty, and stands for those that are left out.
 * The texts live as long as the table. Start lines came with Go 1.20. */
size_t go_table_lines(const struct go_table *table, const struct go_function *function,
		      struct file_address address, struct source_line *lines, size_t capacity);
