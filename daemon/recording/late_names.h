/* Names a finished recording's frames from files on this machine, which it finds by build id. */
#pragma once

#include "proto/stream_reader.h"

typedef struct late_names late_names;

/* Borrows @symbol_folders, which ends with NULL. */
struct late_names *late_names_new(const char *const *symbol_folders);
void late_names_free(struct late_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(late_names, late_names_free)

/* From now on @reader also gives the names that are better than the stream's own, at the end of
 * each segment. @names must outlive it, and serves one reader at a time. */
void late_names_serve(struct late_names *names, struct stream_reader *reader);

/* How many frames got a better name. */
uint64_t late_names_count(const struct late_names *names);
