/* Finds a file that can be proved to be the one that a target has mapped. */
#pragma once

#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/image_store.h"

/* NULL where there is none; @problem then gets cause and cure, as a constant. Where the file is
 * proved but may only be an archive around the mapped code, @archive gets a descriptor; else -1. */
struct elf_file *mapped_file_open(const struct mapped_file *mapped,
				  const struct file_holder *holder, const char **problem,
				  int *archive);

#define PROBLEM_OF_LATER_CHANGE                                \
	"it was changed on disk before profd could open it.\n" \
	"Record again, and leave the file alone meanwhile."

/* The cause and cure for open_regular_file()'s @error_number. */
const char *problem_of_opening(int error_number);
