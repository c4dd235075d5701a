/* Finds where the functions of one name begin, in a file's symbols or in its debug file's. */
#pragma once

#include "collectors/events/suggestion.h"
#include "collectors/events/target_files.h"

struct function_entry {
	struct file_address address;
	/* That is where an IFUNC's resolver begins, and profd cannot tell what it picks. */
	bool is_unresolved;
};

/* Of struct function_entry, perhaps with repeats. @name is a symbol, with "@VERSION" for another
 * than the default one; or a name as reports show it, which takes all overloads and clones.
 * Where there is none, @near has seen the file's names. */
GArray *function_search(const struct target_file *file, const char *const *symbol_folders,
			const char *name, struct suggestion *near);
