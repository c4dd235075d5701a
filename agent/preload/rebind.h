/* Changes what a loaded object's symbols and references stand for, where standing in front of it in
 * the loader's list is not enough. Use it within a callback of dl_iterate_phdr(). */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/arch/abi.h"

struct rebinder {
	const struct dl_phdr_info *info;
	const struct link_map *object;
	/* The program has run, and may have changed any page's protection. */
	bool asks_kernel;
	/* Some memory could not be made writable, so a change is missing. */
	bool has_failed;
	/* The pages that are writable for now, and the protection that they are to get back. */
	uintptr_t start, end;
	int protection;
};

/* Ends the changes. Returns whether all were made. */
bool rebinder_finish(struct rebinder *rebinder);

/* If the object defines @name as @real, the loader and dlsym() give @wrapper from now on. */
void rebind_definition(struct rebinder *rebinder, const char *name, void *real, void *wrapper);

/* Makes @address writable until the next such call, or the end. */
bool rebinder_open(struct rebinder *rebinder, const void *address);

/* Stores @fresh in @word if that still holds @present. */
void rebind_word(struct rebinder *rebinder, void **word, void *present, void *fresh);

/* A word that the loader fills in from a symbol. */
struct reference {
	void **word;
	const char *name;
	enum abi_reference kind;
	/* The numbers of its symbol, and of its relocation within its table. */
	size_t symbol, index;
};

typedef void reference_visitor(const struct reference *reference, void *data);

void rebind_visit_references(const struct link_map *object, reference_visitor *visit, void *data);

/* Returns what a reference is to hold instead of @present, which may be a stub for lazy binding. */
typedef void *reference_chooser(const char *name, void *present, void *data);

void rebind_references(struct rebinder *rebinder, reference_chooser *choose, void *data);
