/* The root folders of targets, kept open so that a process's files can be found after its exit.
 * Processes with the same root share one descriptor. */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct root_folder;

/* The set of open folders. It must outlive them. */
GPtrArray *root_folders_new(void);

/* A reference to the root of thread @tid; NULL where it is gone or not ours to see. */
struct root_folder *root_folder_open(GPtrArray *folders, pid_t tid);

/* All three take NULL; the descriptor is then -1. */
struct root_folder *root_folder_ref(struct root_folder *folder);
void root_folder_unref(struct root_folder *folder);
int root_folder_descriptor(const struct root_folder *folder);
