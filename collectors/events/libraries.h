/* Finds libraries as the dynamic loader would, without running it. */
#pragma once

#include "stacks/target/image/elf_file.h"

/* Whether @name is the file at @path: "libc" and "libc.so" are "/lib/libc.so.6", and "c" is too. */
bool library_has_name(const char *path, const char *name);

/* Of strings: the paths in the loader's cache under @root that have @name. */
GPtrArray *libraries_in_cache(int root, const char *name);

/* Of strings: @program, or the interpreter if that is a script, and all that it is linked with. */
GPtrArray *libraries_of_program(const char *program, char **environment);
