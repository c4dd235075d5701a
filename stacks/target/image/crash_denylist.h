/* Remembers which file each thread was last parsing, so that after a crash it can be left alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct suspect {
	uint64_t device, inode, change_time;
};

void suspects_note(const struct stat *file);
void suspects_forget(void);

/* The calling thread's last file; all zeros before the first. Safe in a signal handler. */
struct suspect suspects_last(void);

/* Once, before any thread starts. @files must outlive all use of images. */
void suspects_shun(const struct suspect *files, size_t count);
bool suspects_are_shunning(const struct stat *file);
