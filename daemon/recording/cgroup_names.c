/* Reads the cgroup tree again whenever a number is new, and finds the names in its paths. */
#include "daemon/recording/cgroup_names.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/clock.h"

#define CONTAINER_ID_LENGTH 64
/* Reading the tree may take this part of the time, however fast cgroups come and go. */
#define PAUSE_FOR_EACH_READING 20

struct cgroup_names {
	/* NULL where no cgroup file system is mounted. */
	char *mount;
	/* The earlier reading still knows the cgroups that have just gone. */
	GHashTable *present, *earlier;
	struct cgroup_name *unknown;
	uint64_t next_reading;
};

static bool has_unit_ending(const char *name)
{
	static const char *const endings[] = { ".service", ".scope", ".socket", ".mount",
					       ".swap",	   ".slice", NULL };
	return strrchr(name, '.') && g_strv_contains(endings, strrchr(name, '.'));
}

char *unit_name_complete(const char *name)
{
	return g_strconcat(name, has_unit_ending(name) ? "" : ".service", NULL);
}

/* The first folder below the slices. What lies below that, the unit names as it likes. */
static char *find_unit(const char *path)
{
	g_auto(GStrv) folders = g_strsplit(path, "/", 0);
	char **folder = folders;
	while (*folder && (!**folder || g_str_has_suffix(*folder, ".slice")))
		folder++;
	return g_strdup(*folder && has_unit_ending(*folder) ? *folder : "");
}

/* Docker, containerd, CRI-O and Podman end a container's folder with its id, and perhaps ".scope".
 * Other folders have an id too: that of conmon, which watches it from outside, and the units of its
 * mounts and health checks. Returns the id, which is not terminated; or NULL. */
static const char *container_of_folder(const char *folder)
{
	size_t length =
		strlen(folder) - (g_str_has_suffix(folder, ".scope") ? strlen(".scope") : 0);
	if (length < CONTAINER_ID_LENGTH || strstr(folder, "conmon"))
		return NULL;
	const char *id = folder + length - CONTAINER_ID_LENGTH;
	return strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH &&
			       (id == folder || !g_ascii_isalnum(id[-1]))
		       ? id
		       : NULL;
}

/* The innermost, where one runs in another. */
static char *find_container(const char *path)
{
	g_auto(GStrv) folders = g_strsplit(path, "/", 0);
	const char *id = "";
	for (char **folder = folders; *folder; folder++)
		id = container_of_folder(*folder) ?: id;
	return g_strndup(id, CONTAINER_ID_LENGTH);
}

/* A user's systemd has slices below its unit. Those in a container are not the host's. */
bool cgroup_is_in_slice(const char *path, const char *glob)
{
	for (const char *folder = path + (*path == '/'), *end; (end = strchr(folder, '/'));
	     folder = end + 1) {
		g_autofree char *name = g_strndup(folder, end - folder);
		if (g_str_has_suffix(name, ".slice") && fnmatch(glob, name, FNM_NOESCAPE) == 0)
			return true;
		if (!g_str_has_suffix(name, ".slice") && !g_str_has_prefix(name, "user@"))
			break;
	}
	return false;
}

struct cgroup_name *cgroup_name_new(const char *path)
{
	struct cgroup_name *name = g_new(struct cgroup_name, 1);
	*name = (struct cgroup_name){ g_strdup(path), find_unit(path), find_container(path) };
	return name;
}

void cgroup_name_free(struct cgroup_name *name)
{
	g_free(name->path);
	g_free(name->unit);
	g_free(name->container);
	g_free(name);
}

static GHashTable *table_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cgroup_name_free);
}

struct cgroup_names *cgroup_names_new(const char *mount)
{
	struct cgroup_names *names = g_new(struct cgroup_names, 1);
	*names = (struct cgroup_names){ .mount = g_strdup(mount),
					.present = table_new(),
					.earlier = table_new(),
					.unknown = cgroup_name_new("") };
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	g_hash_table_unref(names->present);
	g_hash_table_unref(names->earlier);
	cgroup_name_free(names->unknown);
	g_free(names->mount);
	g_free(names);
}

static void read_tree(struct cgroup_names *names)
{
	g_hash_table_unref(names->earlier);
	names->earlier = names->present;
	names->present = table_new();
	GQueue folders = G_QUEUE_INIT;
	g_queue_push_tail(&folders, g_strdup(names->mount));
	while (folders.length) {
		g_autofree char *folder = g_queue_pop_head(&folders);
		struct stat status;
		if (stat(folder, &status) != 0)
			continue;
		const char *path = folder + strlen(names->mount);
		g_hash_table_insert(names->present, GUINT_TO_POINTER(status.st_ino),
				    cgroup_name_new(*path ? path : "/"));
		DIR *entries = status.st_nlink > 2 ? opendir(folder) : NULL;
		for (const struct dirent *entry; entries && (entry = readdir(entries));)
			if (entry->d_type == DT_DIR && entry->d_name[strspn(entry->d_name, ".")])
				g_queue_push_tail(&folders,
						  g_build_filename(folder, entry->d_name, NULL));
		if (entries)
			closedir(entries);
	}
}

static const struct cgroup_name *look_up(const struct cgroup_names *names, uint32_t number)
{
	return g_hash_table_lookup(names->present, GUINT_TO_POINTER(number))
		       ?: g_hash_table_lookup(names->earlier, GUINT_TO_POINTER(number));
}

const struct cgroup_name *cgroup_names_find(struct cgroup_names *names, uint32_t number)
{
	const struct cgroup_name *name = look_up(names, number);
	if (name || !names->mount || clock_now() < names->next_reading)
		return name ?: names->unknown;

	uint64_t used = clock_read(CLOCK_THREAD_CPUTIME_ID);
	read_tree(names);
	used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
	names->next_reading = clock_now() + PAUSE_FOR_EACH_READING * used;
	if (!look_up(names, number))
		g_hash_table_insert(names->present, GUINT_TO_POINTER(number), cgroup_name_new(""));
	return look_up(names, number);
}
