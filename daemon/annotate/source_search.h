/* Finds the source file that a recording names, and tells whether it is still what ran. */
#pragma once

#include "daemon/annotate/binary.h"

struct source_search {
	const char *path;
	/* Those of --source. Ends with NULL, or is NULL. */
	const char *const *folders;
	/* That of the process, or OWN_ROOT. */
	int root;
	/* NULL for managed code. */
	struct binary *binary;
	/* A file that was written after this, in nanoseconds since 1970, has changed. Or 0. */
	uint64_t latest_time;
	/* The bytes that may yet be read. */
	size_t *budget;
	/* Once set, no server is asked again: each failure may take a minute. */
	bool *has_server_failed;
};

/* Never NULL. */
struct found_source *source_search(const struct source_search *search);
void found_source_free(struct found_source *source);
