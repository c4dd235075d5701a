/* Remembers which file each thread was last parsing, so that after a crash it can be left alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct file_identity {
	uint64_t device, inode, change_time;
};

void crash_denylist_enter_file(const struct stat *file);
void crash_denylist_leave_file(void);

/* The calling thread's last file; all zeros before the first. Safe in a signal handler. */
struct file_identity crash_denylist_last_file(void);

/* Once, before any thread starts. @files must outlive all use of images. */
void crash_denylist_set(const struct file_identity *files, size_t count);
bool crash_denylist_has(const struct stat *file);
