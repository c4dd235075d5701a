/* The root folders of targets, kept open so that a process's files can be found after its exit.
 * Processes with the same root share one descriptor. */
#pragma once

#include <glib.h>
#include <sys/types.h>

struct root_folder;

/* A reference to the root of thread @tid; NULL where it is gone or not ours to see. @folders is
 * the set of open ones, at first empty, and must outlive them. */
struct root_folder *root_folder_open(GPtrArray *folders, pid_t tid);
/* The same for @descriptor, which it takes, and which may be -1. */
struct root_folder *root_folder_share(GPtrArray *folders, int descriptor);

/* All three take NULL; the descriptor is then -1. */
struct root_folder *root_folder_ref(struct root_folder *folder);
void root_folder_unref(struct root_folder *folder);
int root_folder_descriptor(const struct root_folder *folder);
