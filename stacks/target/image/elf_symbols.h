/* Finds a symbol that a file defines, by its name. */
#pragma once

#include "stacks/target/image/elf_file.h"

/* By the file's GNU hash table, in a few reads. */
bool elf_file_find_export(const struct elf_file *file, const char *name, Elf64_Sym *symbol);
/* Goes on to search all of its symbols. */
bool elf_file_find_symbol(const struct elf_file *file, const char *name, Elf64_Sym *symbol);
