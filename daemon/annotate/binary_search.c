/* The proof is the build id; or, for a file that has none, its size and its time. */
#include "daemon/annotate/binary_search.h"

#include "base/clock.h"
#include "stacks/symbols/downloader.h"
#include "stacks/target/image/mapped_file.h"
#include "stacks/target/image/safe_open.h"

struct hunt {
	const struct code_origin *origin;
	const struct build_id *build_id;
	struct elf_file *found;
};

static bool has_code(const struct elf_file *file)
{
	return !file->section_count || elf_file_section(file, ".text");
}

static bool is_proved(const struct hunt *hunt, const struct elf_file *file)
{
	if (*hunt->origin->build_id)
		return build_id_equal(hunt->build_id, &file->build_id);
	uint64_t time = time_of_change(&file->status), wanted = hunt->origin->file_time;
	/* tar and scp keep only whole seconds. */
	return !file->build_id.size && (uint64_t)file->status.st_size == hunt->origin->file_size &&
	       (time == wanted || time == wanted / SECOND * SECOND);
}

/* Takes @file, which may be NULL. Returns whether it was one. */
static bool try_file(struct hunt *hunt, struct elf_file *file)
{
	if (file && !hunt->found && is_proved(hunt, file) && has_code(file))
		hunt->found = file;
	else
		elf_file_unref(file);
	return file != NULL;
}

static bool try_path(struct hunt *hunt, int root, const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	return !hunt->found && try_file(hunt, elf_file_open(root, path));
}

/* Returns whether a binary is there, if only another build. */
static bool try_own_place(struct hunt *hunt, int root)
{
	const char *path = hunt->origin->path, *problem;
	int archive;
	if (g_str_equal(path, "[vdso]"))
		return try_file(hunt, mapped_file_open(&(struct mapped_file){ .path = path }, NULL,
						       &problem, &archive));
	if (root == OWN_ROOT)
		return try_path(hunt, OWN_ROOT, "/", path);
	bool is_there = try_path(hunt, root, "/", path);
	g_autofree char *process = g_strdup_printf("/proc/%u", hunt->origin->pid);
	try_path(hunt, OWN_ROOT, process, "exe");
	return try_path(hunt, OWN_ROOT, "/", path) || is_there;
}

static char *explain(const struct code_origin *origin, bool is_other_build)
{
	const char *cause =
		is_other_build ? "the file there is another build" : "it cannot be opened here";
	if (*origin->build_id)
		return g_strdup_printf(
			"%s.\nGive --symbols a folder that has build id %.64s, or set "
			"DEBUGINFOD_URLS.",
			cause, origin->build_id);
	if (!origin->file_size)
		return g_strdup("it has no build id, and the recording holds no other proof of its "
				"build.\nRecord again.");
	return g_strdup_printf(
		"%s.\nIt has no build id, so give --symbols a folder with a copy that "
		"has kept its time, as by `cp -p`.",
		cause);
}

struct elf_file *binary_search(const struct code_origin *origin, const struct debug_search *search,
			       char **problem)
{
	struct hunt hunt = { origin, search->build_id, NULL };
	bool is_there = try_own_place(&hunt, search->root);
	g_autofree char *name = g_path_get_basename(origin->path);
	for (const char *const *folder = search->symbol_folders; folder && *folder; folder++) {
		try_path(&hunt, OWN_ROOT, *folder, name);
		try_path(&hunt, OWN_ROOT, *folder, origin->path);
	}
	if (!hunt.found && search->build_id->size)
		try_file(&hunt, debug_file_find(search, has_code));
	if (!hunt.found && search->build_id->size) {
		g_autofree char *path = downloader_fetch_file(search->build_id, problem);
		try_file(&hunt, path ? elf_file_open(OWN_ROOT, path) : NULL);
	}
	if (!hunt.found && !*problem)
		*problem = explain(origin, is_there);
	return hunt.found;
}
