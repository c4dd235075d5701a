/* Fetches debug files from the debuginfod servers in DEBUGINFOD_URLS, on a thread of its own, so
 * that a slow server holds back no other name. */
#pragma once

#include "stacks/target/image/image.h"

struct download {
	void *subject;
	/* Paths in debuginfod's cache, or NULL. */
	char *debug_file, *alternate;
	/* Cause and cure where a server failed, else NULL. */
	char *problem;
};

void download_clear(struct download *download);

/* Takes what @download holds. Called on the downloader's thread, once for each request, and never
 * after downloader_free(). */
typedef void download_handler(const struct download *download, void *data);

struct downloader;

/* NULL where DEBUGINFOD_URLS names no server. */
struct downloader *downloader_new(download_handler *handler, void *data);
/* Returns promptly, whatever the servers do. */
void downloader_free(struct downloader *downloader);

/* One thread at a time. */
void downloader_ask(struct downloader *downloader, const struct build_id *build_id, void *subject);

/* Fetches the program or library itself, and blocks meanwhile. Gives a path in debuginfod's cache,
 * or NULL. Sets @problem where a server failed. */
char *downloader_fetch_file(const struct build_id *build_id, char **problem);
