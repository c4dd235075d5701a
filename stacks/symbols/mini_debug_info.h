/* MiniDebugInfo: the symbols that Fedora and RHEL leave in a stripped file's .gnu_debugdata. */
#pragma once

#include "stacks/target/image/elf_file.h"

/* The ELF file that is packed in that section, or NULL. It has only what .dynsym lacks.
 * Where there is such a section and no result, @problem gets cause and cure, which are static. */
struct elf_file *mini_debug_info_open(const struct elf_file *file, const char **problem);
