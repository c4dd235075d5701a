/* The functions, or the variables, in an ELF file's .symtab or .dynsym. */
#pragma once

#include "stacks/target/image/elf_file.h"

#define MAX_ALIASES 64

struct symbol_table;

struct symbol {
	/* Lives as long as the table. */
	const char *name;
	uint32_t index;
	/* The number of the source file that it is static in, from 1; else 0. */
	uint32_t file;
	bool is_local, is_weak;
};

/* The symbols of one piece of code, the plainest first. */
struct aliases {
	struct file_address start;
	uint32_t size, count;
	struct symbol symbols[MAX_ALIASES];
};

/* @type is SHT_SYMTAB or SHT_DYNSYM. NULL where @file has no such table. */
struct symbol_table *symbol_table_open(struct elf_file *file, uint32_t type);
/* The same, with variables in the place of functions. */
struct symbol_table *symbol_table_open_variables(struct elf_file *file, uint32_t type);
void symbol_table_free(struct symbol_table *table);

/* Adds the symbols of the function that holds @address to @aliases, whose count is 0 or the result
 * of another table. A symbol without a size holds its first byte alone. */
void symbol_table_find(const struct symbol_table *table, struct file_address address,
		       struct aliases *aliases);

/* All functions, in the table's order. */
uint32_t symbol_table_count(const struct symbol_table *table);
struct symbol symbol_table_at(const struct symbol_table *table, uint32_t index);

/* The sources' names, as a rule without folders. That of number 0 is empty. */
uint32_t symbol_table_file_count(const struct symbol_table *table);
const char *symbol_table_file(const struct symbol_table *table, uint32_t file);

/* Whether any symbol's name holds @text. Reads them all. */
bool symbol_table_mentions(const struct symbol_table *table, const char *text);

/* A large table's names stay in the file. As elf_file_is_unchanged(), for those. */
bool symbol_table_is_unchanged(const struct symbol_table *table);
