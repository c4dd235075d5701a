/* Finds where output goes, so that no user can steer root's writing with a symbolic link.
 * For root, another user's link counts only if it leads to a place which that user could write. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* The errno for a link that leads elsewhere, and what to say of it. */
#define EPLANTED ENOLINK
#define PLANTED_CAUSE "a symbolic link on the way leads to a place that its owner may not write"
#define PLANTED_CURE "Remove the link, or give the path that it leads to."

bool is_in_procfs(int fd);

/* Each returns a descriptor of a folder, for the *at() calls alone; or -1 with errno set. */

/* The folder that holds the file at @path, which need not exist. *@resolved gets the file's path
 * without links, but for those of procfs. */
int guarded_path_find_file(const char *path, char **resolved);

/* The folder at @path. With @makes_it, what is missing is made, private, and under sudo given to
 * the user who ran that. */
int guarded_path_open_folder(const char *path, bool makes_it);
