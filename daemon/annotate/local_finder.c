/* Keeps what was found, and looks under a process's own root while that process is there. */
#include "daemon/annotate/local_finder.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "daemon/annotate/binary.h"
#include "daemon/annotate/source_search.h"
#include "stacks/target/image/safe_open.h"
#include "stacks/target/procfs.h"

/* procfs gives a start time to a clock tick. */
#define START_TIME_ERROR (20 * MILLISECOND)
#define CODE_BUDGET ((size_t)8 << 20)
#define SOURCE_BUDGET ((size_t)128 << 20)

struct local_finder {
	struct code_finder base;
	GStrv symbol_folders, source_folders;
	struct binary_tools tools;
	size_t source_budget;
	bool has_server_failed;
	/* Of struct binary and of struct found_source, by text. */
	GHashTable *binaries, *sources;
};

static bool is_still_running(const struct code_origin *origin)
{
	struct task_status status;
	return origin->pid && origin->pid <= INT_MAX &&
	       procfs_status((pid_t)origin->pid, 0, &status) &&
	       status.start_time - origin->process_start_time + START_TIME_ERROR <
		       2 * START_TIME_ERROR;
}

/* A descriptor, or OWN_ROOT. */
static int open_root(const struct code_origin *origin)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/root", origin->pid);
	return is_still_running(origin) ? open_path(OWN_ROOT, path) : OWN_ROOT;
}

static char *name_build(const struct code_origin *origin)
{
	return g_strdup_printf("%s %" PRIu64 " %" PRIu64 " %s", origin->build_id, origin->file_size,
			       origin->file_time, origin->path);
}

static struct binary *find_binary(struct local_finder *finder, const struct code_origin *origin)
{
	g_autofree char *key = name_build(origin);
	struct binary *binary = g_hash_table_lookup(finder->binaries, key);
	if (!binary) {
		binary = binary_open(origin, open_root(origin), &finder->tools);
		g_hash_table_insert(finder->binaries, g_steal_pointer(&key), binary);
	}
	return binary;
}

static const struct found_code *find_code(struct code_finder *base,
					  const struct code_origin *origin, uint64_t address,
					  const char **problem)
{
	return binary_find_code(find_binary((struct local_finder *)base, origin),
				(struct file_address){ address }, problem);
}

/* A runtime may have read a source at any time since then. 0 where it is not known. */
static uint64_t find_start_time(const struct code_origin *origin)
{
	uint64_t start = origin->start_unix_time;
	if (is_still_running(origin))
		start = clock_read(CLOCK_REALTIME) -
			(clock_read(CLOCK_BOOTTIME) - origin->process_start_time);
	return start ? start + START_TIME_ERROR : origin->end_unix_time;
}

static const struct found_source *find_source(struct code_finder *base,
					      const struct code_origin *origin, const char *path)
{
	struct local_finder *finder = (struct local_finder *)base;
	g_autofree char *build = name_build(origin);
	g_autofree char *key =
		g_strdup_printf("%u %s\n%s", origin->is_native ? 0 : origin->pid, build, path);
	struct found_source *source = g_hash_table_lookup(finder->sources, key);
	if (source)
		return source;
	auto_close int root = open_root(origin);
	source = source_search(&(struct source_search){
		.path = path,
		.folders = (const char *const *)finder->source_folders,
		.root = root,
		.binary = origin->is_native ? find_binary(finder, origin) : NULL,
		.latest_time = origin->is_native ? origin->end_unix_time : find_start_time(origin),
		.budget = &finder->source_budget,
		.has_server_failed = &finder->has_server_failed,
	});
	g_hash_table_insert(finder->sources, g_steal_pointer(&key), source);
	return source;
}

static void free_finder(struct code_finder *base)
{
	struct local_finder *finder = (struct local_finder *)base;
	g_hash_table_unref(finder->sources);
	g_hash_table_unref(finder->binaries);
	binary_tools_clear(&finder->tools);
	g_strfreev(finder->source_folders);
	g_strfreev(finder->symbol_folders);
	g_free(finder);
}

struct code_finder *local_finder_new(char **symbol_folders, char **source_folders)
{
	struct local_finder *finder = g_new(struct local_finder, 1);
	*finder = (struct local_finder){
		.base = { find_code, find_source, free_finder },
		.symbol_folders = g_strdupv(symbol_folders),
		.source_folders = g_strdupv(source_folders),
		.source_budget = SOURCE_BUDGET,
		.binaries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						  (GDestroyNotify)binary_free),
		.sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						 (GDestroyNotify)found_source_free),
	};
	finder->tools = (struct binary_tools){
		.symbol_folders = (const char *const *)finder->symbol_folders,
		.code_budget = CODE_BUDGET,
	};
	return &finder->base;
}
