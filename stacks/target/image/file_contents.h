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
