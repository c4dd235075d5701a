/* Follows code that only passes a call on. */
#pragma once

#include "stacks/target/image/elf_file.h"

struct plt_target {
	/* The imported symbol, to be freed; NULL for an indirect function of the file's own. */
	char *symbol;
	struct file_address resolver;
};

/* Where the PLT entry at @address leads. False outside one. */
bool stub_find_plt_target(const struct elf_file *file, struct file_address address,
			  struct plt_target *target);

/* The exported function that does nothing but jump to @function. The vdso's are often such. */
bool stub_find_entry_point(const struct elf_file *file, struct file_address function,
			   struct file_address *entry_point);
