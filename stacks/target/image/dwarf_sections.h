/* Shows libdw only the debug sections that a job needs. Given a whole file, it would inflate all
 * of them at once, and open the files that they name. */
#pragma once

#include "stacks/target/image/elf_file.h"

/* One thread at a time. */
typedef struct dwarf_sections dwarf_sections;

struct given_section {
	const char *suffix;
	const void *bytes;
	size_t size;
};

/* @suffixes are names without ".debug_", and end with NULL. The first section must exist.
 * NULL where it does not, or where the file is damaged. A copy of @given, unless that is NULL,
 * stands in if the file lacks that section. */
struct dwarf_sections *dwarf_sections_open(struct elf_file *file, const char *const *suffixes,
					   const struct given_section *given);
/* Of parts of other sections, which must outlive the result. */
struct dwarf_sections *dwarf_sections_borrow(const struct given_section *given, size_t count);
void dwarf_sections_free(struct dwarf_sections *sections);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dwarf_sections, dwarf_sections_free)

/* NULL where libdw finds nothing of use, as in a file that holds only strings. */
Dwarf *dwarf_sections_handle(const struct dwarf_sections *sections);

/* The inflated bytes of the section at @index in the suffixes; empty where the file lacks it. */
Elf_Data *dwarf_sections_data(const struct dwarf_sections *sections, size_t index);

/* Large sections stay in the file. As elf_file_is_unchanged(), for those. */
bool dwarf_sections_are_unchanged(const struct dwarf_sections *sections);
