/* The probes that a program's author has placed, from its section .note.stapsdt. */
#pragma once

#include "stacks/target/image/elf_file.h"

struct usdt_note {
	char *provider, *name;
	/* The second is 0 where there is none. */
	struct file_address site, semaphore;
};

/* Of struct usdt_note, up to the first that is damaged. @base is the address of the section
 * .stapsdt.base, or 0. Where a tool has moved that since the link, it has moved the probes too. */
GArray *usdt_notes_parse(const uint8_t *bytes, size_t size, uint64_t base);
GArray *usdt_notes_read(const struct elf_file *file);
