/* What a file's symbol tables say of the function at an address. */
#pragma once

#include "stacks/symbols/folding.h"

/* Belongs to the pool's thread. */
struct symbol_names;

struct symbol_function {
	struct symbol symbol;
	struct file_address start;
	bool has_aliases;
	/* With the function and the signature. */
	struct source_line line;

	/* The rest is kept here for those who work it out, each at its first need. */
	bool knows_origin, knows_folding;
	const char *numbered_signature, *source_file;
	struct folding folding;
};

/* @file gives the exports and @symbol_file a .symtab. Either may be NULL. */
struct symbol_names *symbol_names_open(struct elf_file *file, struct elf_file *symbol_file,
				       bool is_vdso, struct name_pool *pool);
void symbol_names_free(struct symbol_names *names);

/* Why the file's MiniDebugInfo is not used, with the cure; or NULL. */
const char *symbol_names_problem(const struct symbol_names *names);

/* Whether there are more than the exports. */
bool symbol_names_have_locals(const struct symbol_names *names);

/* NULL where no symbol holds @address. Lives as long as @names. */
struct symbol_function *symbol_names_find(struct symbol_names *names, struct file_address address);

void symbol_names_list_aliases(struct symbol_names *names, struct file_address address,
			       struct aliases *aliases);

/* The line of @function, with the local file and serial number that the table alone suggests. */
struct source_line symbol_names_locate(struct symbol_names *names,
				       struct symbol_function *function);

/* As symbol_table_is_unchanged(). */
bool symbol_names_are_unchanged(const struct symbol_names *names);
