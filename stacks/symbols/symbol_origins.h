/* Tells functions of one symbol name apart where there is no DWARF, by the symbol table alone. */
#pragma once

#include "stacks/symbols/symbol_table.h"

struct symbol_origins;

struct symbol_origin {
	/* The source that it is static in, or NULL. Lives as long as the table. */
	const char *file;
	/* Its number among those of the same name and file, from 1; 0 if it needs none. */
	uint32_t serial;
};

/* @table, which may be NULL, must outlive the result. Nothing is read until it is needed. */
struct symbol_origins *symbol_origins_new(const struct symbol_table *table);
void symbol_origins_free(struct symbol_origins *origins);

/* A clone has the origin of its function. @symbol may be an exported one of another table. */
struct symbol_origin symbol_origins_find(struct symbol_origins *origins, struct symbol symbol);

/* Whether the first part of @name is a unit that GNAT compiled into this file. */
bool symbol_origins_is_ada(struct symbol_origins *origins, const char *name);

/* Whether the mangled name of C++ in @symbol is that of a function local to its file. */
bool has_internal_linkage(const char *symbol);
