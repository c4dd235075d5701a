/* The right inode may hold the wrong bytes: it can be overwritten, copied up or given out again. */
#pragma once

#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/image_store.h"

enum file_contents {
	CONTENTS_AS_MAPPED,
	CONTENTS_REPLACED,
	/* The inode has changed since the holder was seen, if only by chmod. */
	CONTENTS_CHANGED_LATER,
};

/* Whether @file, which has the inode number of @mapped, holds what the holder was running. */
enum file_contents file_contents_check(const struct elf_file *file,
				       const struct mapped_file *mapped,
				       const struct file_holder *holder);

/* Whether @file is older than @mapped, and the holder's memory shows it there now. */
bool file_contents_are_in_memory(const struct elf_file *file, const struct mapped_file *mapped,
				 const struct file_holder *holder);

enum likeness {
	/* The file has no code for that address. */
	ELSEWHERE,
	/* errno is as the memory has left it, or 0. */
	UNREADABLE,
	DIFFERENT,
	SAME,
};

/* Compares @size bytes, of which up to @breakpoints may be a debugger's. @memory may be NULL. */
enum likeness file_contents_compare(const struct elf_file *file, uint64_t offset,
				    struct target_memory *memory, uint64_t address, uint64_t size,
				    unsigned breakpoints);
