/* Finds a file that is proved to be the build that a recording ran. */
#pragma once

#include "analysis/annotation/code_finder.h"
#include "stacks/target/image/debug_file.h"

/* @search is of @origin, and has no file yet. Where there is none, @problem gets cause and cure,
 * to be freed. */
struct elf_file *binary_search(const struct code_origin *origin, const struct debug_search *search,
			       char **problem);
