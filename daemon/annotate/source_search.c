/* Tries the places that docs/annotate.md lists. The first unchanged file wins, or else the first.
 */
#include "daemon/annotate/source_search.h"

#include "analysis/profile/source_files.h"
#include "daemon/annotate/source_file.h"
#include "stacks/symbols/downloader.h"
#include "stacks/target/image/safe_open.h"

#define CURE "\nGive --source a folder with the version that ran."
/* Of a path's folders, those at its end that are tried under a folder of --source. */
#define MOST_FOLDERS 32
/* A project's lib.rs or __init__.py must not be taken for a library's. */
#define FEWEST_FOLDERS_OF_A_LIBRARY 2

struct hunt {
	const struct source_search *search;
	struct found_source *best;
};

/* How @text is known to have changed, or NULL. */
static const char *find_change(const struct source_search *search, GBytes *text, uint64_t time)
{
	uint64_t latest = search->latest_time ?: UINT64_MAX;
	if (!search->binary)
		return time > latest
			       ? "has changed since the program started, to judge by its time, "
				 "so its text may not be what ran." CURE
			       : NULL;
	struct bytes bytes;
	bytes.at = g_bytes_get_data(text, &bytes.left);
	enum checksum_verdict verdict = binary_check_source(search->binary, search->path, bytes);
	if (verdict == CHECKSUM_DIFFERENT)
		return "has changed since the build, which holds another checksum of it." CURE;
	latest = MIN(latest, binary_build_time(search->binary) ?: UINT64_MAX);
	return verdict == CHECKSUM_UNKNOWN && time > latest
		       ? "has changed since the build, to judge by its time, so its text may not "
			 "be "
			 "what ran." CURE
		       : NULL;
}

static void try_place(struct hunt *hunt, struct source_place place)
{
	struct found_source *best = hunt->best;
	if (best->state == SOURCE_FOUND)
		return;
	uint64_t time;
	const char *refusal = NULL;
	g_autoptr(GBytes) text = source_file_read(place, hunt->search->budget, &time, &refusal);
	if (!text) {
		best->problem = best->problem ?: refusal;
		return;
	}
	/* A server has the file by its build id, so its time says nothing. */
	const char *change =
		find_change(hunt->search, text, place.trust == TRUST_SERVER ? 0 : time);
	if (change && best->state == SOURCE_CHANGED)
		return;
	g_free(best->path);
	g_ptr_array_unref(best->lines);
	*best = (struct found_source){ change ? SOURCE_CHANGED : SOURCE_FOUND, change,
				       g_strdup(place.path), source_file_split(text) };
}

/* Java names a file by its package alone. */
static void try_below(struct hunt *hunt, const char *folder, const char *end,
		      enum source_trust trust)
{
	static const char *const roots[] = {
		"", "src", "src/main/java", "src/test/java", "src/main/kotlin", "src/main/scala"
	};
	size_t count = g_path_is_absolute(hunt->search->path) ? 1 : G_N_ELEMENTS(roots);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *path = g_build_filename(folder, roots[i], end, NULL);
		try_place(hunt, (struct source_place){ OWN_ROOT, path, trust, folder });
	}
}

static bool belongs_to_library(const char *path)
{
	static const char *const folders[] = { "/usr/include/", "/usr/lib/",	     "/rustc/",
					       "/rust/deps/",	"/.cargo/registry/", "/pkg/mod/" };
	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
		if (strstr(path, folders[i]))
			return true;
	return source_origin_of(path) != SOURCE_OWN;
}

static void try_folders(struct hunt *hunt)
{
	/* No ".." is left to lead out of the folder. */
	g_autofree char *path = g_canonicalize_filename(hunt->search->path, "/");
	int fewest = belongs_to_library(path) ? FEWEST_FOLDERS_OF_A_LIBRARY : 0;
	const char *tried = NULL;
	for (int kept = MOST_FOLDERS; kept >= fewest; kept--) {
		const char *end = end_of_path(path, (unsigned)kept);
		end += *end == '/';
		for (const char *const *folder = hunt->search->folders;
		     end != tried && folder && *folder; folder++)
			try_below(hunt, *folder, end, TRUST_FOLDER);
		tried = end;
	}
}

static void try_own_path(struct hunt *hunt)
{
	const struct source_search *search = hunt->search;
	if (!g_path_is_absolute(search->path)) {
		try_below(hunt, "", search->path, TRUST_RECORDING);
		return;
	}
	if (search->root != OWN_ROOT)
		try_place(hunt, (struct source_place){ search->root, search->path,
						       .trust = TRUST_RECORDING });
	/* What a runtime has read under its own root is not the host's file of that name. */
	if (search->binary || hunt->best->state == SOURCE_MISSING)
		try_place(hunt, (struct source_place){ OWN_ROOT, search->path,
						       .trust = TRUST_RECORDING });
}

static void try_server(struct hunt *hunt)
{
	const struct source_search *search = hunt->search;
	if (hunt->best->state == SOURCE_FOUND || !search->binary ||
	    !binary_build_id(search->binary)->size || !g_path_is_absolute(search->path))
		return;
	g_autofree char *failure = NULL;
	g_autofree char *path = *search->has_server_failed
					? NULL
					: downloader_fetch_source(binary_build_id(search->binary),
								  search->path, &failure);
	*search->has_server_failed |= failure != NULL;
	if (path)
		try_place(hunt, (struct source_place){ OWN_ROOT, path, .trust = TRUST_SERVER });
	else if (*search->has_server_failed && !hunt->best->problem)
		hunt->best->problem = "it is not here, and its download has failed.\n"
				      "Check the servers in DEBUGINFOD_URLS, or give --source.";
}

struct found_source *source_search(const struct source_search *search)
{
	struct hunt hunt = { search, g_new0(struct found_source, 1) };
	hunt.best->lines = g_ptr_array_new();
	try_folders(&hunt);
	try_own_path(&hunt);
	try_server(&hunt);
	if (hunt.best->state == SOURCE_MISSING && !hunt.best->problem)
		hunt.best->problem = "there is no such regular file here.\n"
				     "Give the folder of the sources with --source.";
	return hunt.best;
}

void found_source_free(struct found_source *source)
{
	g_ptr_array_unref(source->lines);
	g_free(source->path);
	g_free(source);
}
