/* Joins a path to the folder that its unit was compiled in. */
#include "stacks/symbols/source_paths.h"

void source_paths_init(struct source_paths *paths, struct name_pool *pool)
{
	*paths = (struct source_paths){ pool, g_hash_table_new(NULL, NULL),
					g_hash_table_new(NULL, NULL) };
}

void source_paths_clear(struct source_paths *paths)
{
	g_hash_table_unref(paths->shown);
	g_hash_table_unref(paths->canonical);
}

const char *source_path_in(Dwarf_Die *unit, Dwarf_Attribute *number)
{
	Dwarf_Files *files;
	Dwarf_Word file;
	if (dwarf_formudata(number, &file) != 0 || dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return NULL;
	return dwarf_filesrc(files, file, NULL, NULL);
}

static const char *folder_of(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute)) ?: "";
}

const char *source_paths_keep(struct source_paths *paths, Dwarf_Die *unit, const char *path)
{
	const char *kept = path ? g_hash_table_lookup(paths->shown, path) : NULL;
	if (kept || !path)
		return kept;
	const char *folder = folder_of(unit);
	bool needs_folder = g_path_is_absolute(folder) && !g_path_is_absolute(path);
	g_autofree char *whole = needs_folder ? g_canonicalize_filename(path, folder) : NULL;
	kept = name_pool_keep(paths->pool, whole ?: path);
	g_hash_table_insert(paths->shown, (void *)path, (void *)kept);
	return kept;
}

const char *source_paths_keep_canonical(struct source_paths *paths, Dwarf_Die *unit,
					const char *path)
{
	const char *kept = path ? g_hash_table_lookup(paths->canonical, path) : NULL;
	if (kept || !path)
		return kept;
	/* Distributions build with a relative folder, such as ./malloc. Some paths have it already.
	 */
	const char *folder = folder_of(unit);
	bool has_folder = g_str_has_prefix(path, folder) && path[strlen(folder)] == '/';
	g_autofree char *base = g_canonicalize_filename(has_folder ? "" : folder, "/");
	g_autofree char *whole = g_canonicalize_filename(path, base);
	bool is_relative = !g_path_is_absolute(path) && !g_path_is_absolute(folder);
	kept = name_pool_keep(paths->pool, whole + is_relative);
	g_hash_table_insert(paths->canonical, (void *)path, (void *)kept);
	return kept;
}
