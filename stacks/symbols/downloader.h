/* Fetches debug files from the debuginfod servers in DEBUGINFOD_URLS, on a thread of its own, so
 * that a slow server holds back no other name. */
#pragma once

#include <glib.h>

#include "stacks/target/image/image.h"

/* Work for the naming thread: its owner's questions, or else a download that has ended. */
struct naming_job {
	GArray *questions;
	/* Unless NULL, the answer to them all. */
	char *kernel_name;
	void *subject;
	/* Paths in debuginfod's cache, or NULL. */
	char *debug_file, *alternate;
	/* Cause and cure where a server failed, else NULL. */
	char *problem;
};

struct downloader;

/* NULL where DEBUGINFOD_URLS names no server. Adds a job to @jobs for each request, and keeps a
 * reference to that queue. */
struct downloader *downloader_new(GAsyncQueue *jobs);
/* Returns promptly, whatever the servers do. */
void downloader_free(struct downloader *downloader);

/* One thread at a time. */
void downloader_ask(struct downloader *downloader, const struct build_id *build_id, void *subject);

/* These block. The first two fetch the program or library itself, and its source file at @path.
 * They give a path in debuginfod's cache, or NULL, and set @problem where a server failed. */
char *downloader_fetch_file(const struct build_id *build_id, char **problem);
char *downloader_fetch_source(const struct build_id *build_id, const char *path, char **problem);
struct naming_job downloader_fetch_debug_files(const struct build_id *build_id);
