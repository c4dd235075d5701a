/* Takes each line for a file's name in the history's folder, which workers can write and root
 * lists and prunes. */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/service/history/segment_folder.h"
#include "tests/fuzz/fuzzer.h"

#define MOST_FILES 16

static void check_listing(int folder)
{
	struct host_clock clock = host_clock_read();
	g_autoptr(GArray) segments = segment_folder_list(folder, clock);
	for (guint i = 0; i < segments->len; i++) {
		const struct segment_time *segment =
			&g_array_index(segments, struct segment_time, i);
		if (segment->end < segment->start ||
		    faccessat(folder, segment_folder_name(segment->name).text, F_OK, 0) != 0)
			abort();
		segment_times_find(
			segments,
			(struct query_times){ .since = segment->name, .until = UINT64_MAX },
			clock.unix_time);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *path = g_dir_make_tmp("profd-fuzz-XXXXXX", NULL);
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	g_auto(GStrv) names = g_strsplit(g_strdelimit(text, "/", '_'), "\n", MOST_FILES);
	for (char **name = names; *name; name++)
		mknodat(folder, *name, S_IFREG | 0600, 0);

	check_listing(folder);
	segment_folder_remove_leftovers(folder);
	segment_folder_prune(folder, UINT64_MAX, size);

	for (char **name = names; *name; name++)
		unlinkat(folder, *name, 0);
	close(folder);
	g_rmdir(path);
	return 0;
}
