/* Walks a path one name at a time by descriptors, so that nothing changes between check and use. */
#include "base/guarded_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/account.h"
#include "base/descriptor.h"

#define MOST_LINKS 40

typedef struct path_walk {
	int folder;
	/* The folder's path, which is empty or ends in a slash; and what is left to walk. */
	GString *done, *rest;
	uid_t link_owners[MOST_LINKS];
	unsigned link_count;
	/* After a link, it has followed one of procfs. */
	bool has_crossed_procfs;
} path_walk;

static void path_walk_clear(struct path_walk *walk)
{
	int cause = errno;
	descriptor_close(&walk->folder);
	g_string_free(walk->done, TRUE);
	g_string_free(walk->rest, TRUE);
	errno = cause;
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(path_walk, path_walk_clear)

static bool fail_with(int cause)
{
	errno = cause;
	return false;
}

static bool enter(struct path_walk *walk, const char *name, int flags)
{
	int folder = openat(walk->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);
	if (folder < 0)
		return false;
	descriptor_close(&walk->folder);
	walk->folder = folder;
	if (*name == '/')
		g_string_assign(walk->done, "/");
	else if (!g_str_equal(name, "."))
		g_string_append_printf(walk->done, "%s/", name);
	return true;
}

bool is_in_procfs(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* Whether each link's owner could replace @name in the folder; or add a file, if that is NULL. */
static bool is_open_to_owners(const struct path_walk *walk, const char *name)
{
	struct stat folder, file;
	if (geteuid() != 0 || !walk->link_count)
		return true;
	if (fstat(walk->folder, &folder) != 0)
		return false;
	bool exists = name && fstatat(walk->folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0;
	if (exists && S_ISCHR(file.st_mode) && file.st_mode & S_IWOTH)
		return true;
	/* A user owns /proc/PID/fd, but not the files that it leads to; and behind /proc/PID/root
	 * they may have mounted any file in a folder of their own. */
	bool hides_owner = walk->has_crossed_procfs || is_in_procfs(walk->folder);
	for (unsigned i = 0; i < walk->link_count; i++) {
		uid_t owner = walk->link_owners[i];
		bool is_shared = folder.st_mode & S_IWOTH && (!exists || file.st_uid == owner);
		if (owner != 0 && (hides_owner || (folder.st_uid != owner && !is_shared)))
			return fail_with(EPLANTED);
	}
	return true;
}

static bool follow(struct path_walk *walk, int link, uid_t owner)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(link, "", target, sizeof(target));
	if (length <= 0)
		return false;
	if (walk->link_count == MOST_LINKS)
		return fail_with(ELOOP);
	walk->link_owners[walk->link_count++] = owner;
	g_string_prepend_len(walk->rest, target, length);
	return *target != '/' || enter(walk, "/", 0);
}

static bool make_folder(struct path_walk *walk, const char *name)
{
	if (!is_open_to_owners(walk, NULL))
		return false;
	bool is_new = mkdirat(walk->folder, name, 0700) == 0;
	if ((!is_new && errno != EEXIST) || !enter(walk, name, O_NOFOLLOW))
		return false;
	auto_close int folder = openat(walk->folder, ".", O_RDONLY | O_CLOEXEC);
	if (is_new)
		give_to_sudo_user(folder);
	return true;
}

/* With @file, stops before the last name and leaves it there. */
static bool walk_path(struct path_walk *walk, const char *path, bool makes_folders, char **file)
{
	*walk = (struct path_walk){ .folder = AT_FDCWD,
				    .done = g_string_new(NULL),
				    .rest = g_string_new(path) };
	if (!enter(walk, *path == '/' ? "/" : ".", 0))
		return false;
	for (bool is_well = true; is_well;) {
		g_string_erase(walk->rest, 0, (gssize)strspn(walk->rest->str, "/"));
		if (!walk->rest->len)
			return !file || fail_with(EISDIR);
		g_autofree char *name = g_strndup(walk->rest->str, strcspn(walk->rest->str, "/"));
		g_string_erase(walk->rest, 0, (gssize)strlen(name));

		auto_close int entry = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat status;
		if (entry < 0 && errno != ENOENT)
			return false;
		bool is_link = entry >= 0 && fstat(entry, &status) == 0 && S_ISLNK(status.st_mode);
		/* The text of a link in procfs does not say where it leads. */
		if (is_link && !is_in_procfs(entry)) {
			is_well = follow(walk, entry, status.st_uid);
		} else if (file && !walk->rest->len) {
			*file = g_steal_pointer(&name);
			return true;
		} else if (entry < 0 && makes_folders) {
			is_well = make_folder(walk, name);
		} else {
			walk->has_crossed_procfs |= is_link && walk->link_count;
			is_well = enter(walk, name, is_link ? 0 : O_NOFOLLOW);
		}
	}
	return false;
}

int guarded_path_find_file(const char *path, char **resolved)
{
	g_auto(path_walk) walk;
	g_autofree char *name = NULL;
	if (!walk_path(&walk, path, false, &name) || !is_open_to_owners(&walk, name))
		return -1;
	*resolved = g_strconcat(walk.done->str, name, NULL);
	return g_steal_fd(&walk.folder);
}

int guarded_path_open_folder(const char *path, bool makes_it)
{
	g_auto(path_walk) walk;
	if (!walk_path(&walk, path, makes_it, NULL) || !is_open_to_owners(&walk, NULL))
		return -1;
	return g_steal_fd(&walk.folder);
}
