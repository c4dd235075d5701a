/* Changes what a loaded object's symbols and references stand for, where standing in front of it in
 * the loader's list is not enough. Use it within a callback of dl_iterate_phdr(). */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rebinder {
	const struct dl_phdr_info *info;
	const struct link_map *object;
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

/* Returns what a reference is to hold instead of @present, which may be a stub for lazy binding. */
typedef void *reference_chooser(const char *name, void *present, void *data);

void rebind_references(struct rebinder *rebinder, reference_chooser *choose, void *data);
