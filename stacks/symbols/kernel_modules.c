/* Each load of a module makes a folder in sysfs with a new inode number. /proc/modules would not
 * tell a rebuilt module from the old one at the same address. */
#include "stacks/symbols/kernel_modules.h"

#include <dirent.h>

struct kernel_modules {
	const char *folder;
	/* Inode numbers by name. */
	GHashTable *loaded;
	/* The names of those that have come or gone. */
	GHashTable *changed;
	bool has_gained, has_lost;
};

static GHashTable *names_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* NULL where the folder cannot be read. */
static GHashTable *read_folder(const char *path)
{
	DIR *folder = opendir(path);
	if (!folder)
		return NULL;
	GHashTable *loaded = names_new();
	for (const struct dirent *entry; (entry = readdir(folder));)
		g_hash_table_insert(loaded, g_strdup(entry->d_name),
				    GSIZE_TO_POINTER(entry->d_ino));
	closedir(folder);
	return loaded;
}

struct kernel_modules *kernel_modules_new(const char *folder)
{
	struct kernel_modules *modules = g_new(struct kernel_modules, 1);
	*modules = (struct kernel_modules){ .folder = folder,
					    .loaded = read_folder(folder) ?: names_new(),
					    .changed = names_new() };
	return modules;
}

void kernel_modules_free(struct kernel_modules *modules)
{
	g_hash_table_unref(modules->loaded);
	g_hash_table_unref(modules->changed);
	g_free(modules);
}

/* Adds to @missing those of @these that @others lack. True if there are any. */
static bool add_missing(GHashTable *these, GHashTable *others, GHashTable *missing)
{
	bool has_found = false;
	GHashTableIter each;
	g_hash_table_iter_init(&each, these);
	for (void *name, *inode; g_hash_table_iter_next(&each, &name, &inode);) {
		if (g_hash_table_lookup(others, name) == inode)
			continue;
		g_hash_table_add(missing, g_strdup(name));
		has_found = true;
	}
	return has_found;
}

bool kernel_modules_update(struct kernel_modules *modules)
{
	GHashTable *now = read_folder(modules->folder);
	if (!now)
		return false;
	bool has_gained = add_missing(now, modules->loaded, modules->changed);
	bool has_lost = add_missing(modules->loaded, now, modules->changed);
	g_hash_table_unref(modules->loaded);
	modules->loaded = now;
	modules->has_gained |= has_gained;
	modules->has_lost |= has_lost;
	return has_gained || has_lost;
}

bool kernel_modules_may_share_addresses(const struct kernel_modules *modules, const char *name)
{
	return modules->has_gained && modules->has_lost &&
	       g_hash_table_contains(modules->changed, name);
}
