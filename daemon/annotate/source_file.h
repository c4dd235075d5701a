/* Reads a file that a recording calls a source. A stranger's recording, or a target, can name any
 * file, and what is read may end up in a page that is passed on. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum source_trust {
	/* Only what looks like source code, and only if its mode lets everyone read it and
	 * the user could reach it without being root. */
	TRUST_RECORDING,
	/* The same whatever its mode, if it really lies in the folder that the user has named. */
	TRUST_FOLDER,
	/* Any text: a server has given it. */
	TRUST_SERVER,
};

struct source_place {
	/* A descriptor, or OWN_ROOT. */
	int root;
	const char *path;
	enum source_trust trust;
	const char *folder;
};

/* The text, whose size it takes from @budget; and the time of its last change. Or NULL, and then
 * @refusal gets a constant cause and cure unless there is no regular file at all. */
GBytes *source_file_read(struct source_place place, size_t *budget, uint64_t *time,
			 const char **refusal);

/* Of strings, without their ends, which are LF, CRLF or CR. */
GPtrArray *source_file_split(GBytes *text);
