/* The place that output goes to. A regular file takes its name only when it is published; the
 * earlier one then becomes FILE.old. A device or a pipe is written directly. One thread at a time.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Under sudo, a file's owner is the user who ran that. */
enum destination_access {
	DESTINATION_BY_UMASK,
	/* Only for its owner. */
	DESTINATION_PRIVATE,
};

typedef struct destination destination;

/* @path is "-" for standard output. Checks that it can be written, and changes nothing yet.
 * Like a shell, it waits for a FIFO's reader. */
struct destination *destination_open(const char *path, enum destination_access access,
				     GError **error);
/* A private file that replaces none: it is published at once as STEM + ENDING, or if that is taken
 * as STEM.2 + ENDING, and so on. */
struct destination *destination_create(const char *stem, const char *ending, GError **error);
/* Removes a file that was never published. */
void destination_free(struct destination *destination);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(destination, destination_free)

/* The path, or "standard output". */
const char *destination_name(const struct destination *destination);
bool destination_is_file(const struct destination *destination);
bool destination_is_terminal(const struct destination *destination);
/* Standard output, a pipe or a socket: someone may be reading as it is written. */
bool destination_is_live(const struct destination *destination);
/* Whether writing and publishing would destroy the file at @path ("-" for standard input). */
bool destination_endangers(const struct destination *destination, const char *path);

/* Publishing is to destroy no FILE.old, which moves on to FILE.old.1, or the next free number.
 * That is done anyway where FILE has been replaced since it was opened. */
void destination_keep_all_earlier(struct destination *destination);

gboolean destination_write(struct destination *destination, const void *data, size_t size,
			   GError **error);
/* Gives the file its name. Writing may go on afterwards. */
gboolean destination_publish(struct destination *destination, GError **error);
/* Publishes, and reports a failure that the file system kept back until now. */
gboolean destination_close(struct destination *destination, GError **error);

/* Removes the published file, unless another has taken its name. */
void destination_remove(struct destination *destination);

/* "-", /dev/stdout and the like. @path may be NULL. */
bool path_names_standard_output(const char *path);
