/* Opens, writes and renames output, and says what to do when that fails. */
#include "analysis/output/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/profile/source_files.h"
#include "base/account.h"
#include "base/descriptor.h"
#include "base/guarded_path.h"

#define OWN_DESCRIPTORS "/proc/self/fd"
#define DIRECT_FLAGS (O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY)

struct destination {
	char *name;
	/* NULL for what is written directly. */
	char *path, *old_path;
	/* While there is a file: the folder that it was made in. */
	int folder;
	/* From a file's creation until it is published, it has no name or else this one. */
	bool is_nameless;
	char *temporary_name;
	enum destination_access access;
	bool is_live, keeps_all_earlier;
	/* The file that had the name when it was opened, and later the one that was created. */
	struct stat known_file;
	int fd;
};

static const struct {
	int code;
	const char *cause, *cure;
} failures[] = {
	{ ENOSPC, "the disk is full", "Free some space, or choose another place with -o." },
	{ EDQUOT, "the disk quota is used up",
	  "Free some space, or choose another place with -o." },
	{ EFBIG, "it has reached the limit on a file's size",
	  "Raise `ulimit -f`, or choose another place with -o." },
	{ EPIPE, "its reader closed the pipe",
	  "Let the reader read to the end, or write to a file with -o." },
	{ ENOENT, "its folder does not exist",
	  "Make the folder, or choose another place with -o." },
	{ EISDIR, "it is a folder", "Give -o the name of a file." },
	{ EPLANTED, PLANTED_CAUSE, PLANTED_CURE },
};

static gboolean fail(const char *name, int code, GError **error)
{
	const char *cause = g_strerror(code);
	const char *cure = "Choose a place that you can write with -o.";
	for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
		if (failures[i].code == code) {
			cause = failures[i].cause;
			cure = failures[i].cure;
		}
	}
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot write %s: %s.\n%s",
		    name, cause, cure);
	return FALSE;
}

static char *temporary_name_new(void)
{
	g_autofree char *ending = g_uuid_string_random();
	return g_strconcat(".profd-", ending, NULL);
}

/* A file without a name goes with profd, however that ends. Some file systems, such as NFS, have
 * none; and naming one takes procfs. */
static gboolean create_file(struct destination *destination, GError **error)
{
	int mode = destination->access == DESTINATION_PRIVATE ? 0600 : 0666;
	g_autofree char *folder = g_path_get_dirname(destination->path);
	descriptor_close(&destination->folder);
	destination->folder = guarded_path_open_folder(folder, false);
	if (destination->folder < 0)
		return fail(destination->name, errno, error);
	if (access(OWN_DESCRIPTORS, X_OK) == 0)
		destination->fd =
			openat(destination->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	destination->is_nameless = destination->fd >= 0;
	if (!destination->is_nameless) {
		g_autofree char *name = temporary_name_new();
		destination->fd = openat(destination->folder, name,
					 O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
		if (destination->fd < 0)
			return fail(destination->name, errno, error);
		destination->temporary_name = g_steal_pointer(&name);
	}
	give_to_sudo_user(destination->fd);
	return TRUE;
}

/* Not straight to its own name: the earlier file may move only once nothing can fail. */
static gboolean give_temporary_name(struct destination *destination, GError **error)
{
	g_autofree char *link = g_strdup_printf(OWN_DESCRIPTORS "/%d", destination->fd);
	g_autofree char *name = temporary_name_new();
	if (linkat(AT_FDCWD, link, destination->folder, name, AT_SYMLINK_FOLLOW) < 0)
		return fail(destination->name, errno, error);
	destination->is_nameless = false;
	destination->temporary_name = g_steal_pointer(&name);
	return TRUE;
}

static void discard_file(struct destination *destination)
{
	if (destination->temporary_name)
		unlinkat(destination->folder, destination->temporary_name, 0);
	g_clear_pointer(&destination->temporary_name, g_free);
	descriptor_close(&destination->fd);
	descriptor_close(&destination->folder);
	destination->is_nameless = false;
}

static gboolean adopt(struct destination *destination, int fd, GError **error)
{
	struct stat status;
	destination->fd = fd;
	if (fd < 0 || fstat(fd, &status) < 0)
		return fail(destination->name, errno, error);
	destination->is_live |= S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	return TRUE;
}

bool path_names_standard_output(const char *path)
{
	static const char *const names[] = { "-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1",
					     NULL };
	return path && g_strv_contains(names, path);
}

/* These need no guard, and in a user namespace their links seem to be another user's. */
static bool names_own_descriptor(const char *path)
{
	return g_regex_match_simple("^/dev/(std(in|out|err)|fd/[0-9]+)\\z", path, G_REGEX_RAW, 0);
}

/* What @name is may change after it was looked at, so the open file is what counts. */
static gboolean open_device(struct destination *destination, int folder, const char *name,
			    GError **error)
{
	struct stat status;
	if (!adopt(destination, openat(folder, name, DIRECT_FLAGS | O_NOFOLLOW), error))
		return FALSE;
	return (fstat(destination->fd, &status) == 0 && !S_ISREG(status.st_mode)) ||
	       fail(destination->name, EEXIST, error);
}

static gboolean open_path(struct destination *destination, const char *path, GError **error)
{
	if (names_own_descriptor(path))
		return adopt(destination, open(path, DIRECT_FLAGS), error);
	/* A link stays a link: the file behind it is the one that is replaced. */
	g_autofree char *resolved = NULL;
	auto_close int folder = guarded_path_find_file(path, &resolved);
	if (folder < 0)
		return fail(path, errno, error);
	const char *name = end_of_path(resolved, 0);
	struct stat status;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		if (S_ISLNK(status.st_mode) && is_in_procfs(folder))
			return adopt(destination, openat(folder, name, DIRECT_FLAGS), error);
		if (!S_ISREG(status.st_mode))
			return open_device(destination, folder, name, error);
		destination->known_file = status;
	}
	destination->path = g_steal_pointer(&resolved);
	destination->old_path = g_strconcat(destination->path, ".old", NULL);
	/* Made again when there is something to write, so that a kill leaves no litter. */
	gboolean can_write = create_file(destination, error);
	discard_file(destination);
	return can_write;
}

struct destination *destination_open(const char *path, enum destination_access access,
				     GError **error)
{
	if (!*path) {
		g_set_error(
			error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			"the output's name is empty.\nGive -o a file, or - for standard output.");
		return NULL;
	}
	bool is_standard = strcmp(path, "-") == 0;
	g_autoptr(destination) destination = g_new(struct destination, 1);
	*destination =
		(struct destination){ .name = g_strdup(is_standard ? "standard output" : path),
				      .access = access,
				      .is_live = is_standard,
				      .folder = -1,
				      .fd = -1 };
	gboolean is_open =
		is_standard ? adopt(destination, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), error)
			    : open_path(destination, path, error);
	return is_open ? g_steal_pointer(&destination) : NULL;
}

/* Not all file systems have RENAME_NOREPLACE, and not all have links. */
static int rename_to_free_name(int folder, const char *from, const char *to)
{
	int result = renameat2(folder, from, folder, to, RENAME_NOREPLACE);
	if (result == 0 || errno != EINVAL)
		return result;
	return linkat(folder, from, folder, to, 0) ?: unlinkat(folder, from, 0);
}

struct destination *destination_create(const char *stem, const char *ending, GError **error)
{
	g_autoptr(destination) destination = g_new(struct destination, 1);
	*destination = (struct destination){ .name = g_strconcat(stem, ending, NULL),
					     .path = g_strconcat(stem, ending, NULL),
					     .access = DESTINATION_PRIVATE,
					     .folder = -1,
					     .fd = -1 };
	if (!create_file(destination, error) ||
	    (destination->is_nameless && !give_temporary_name(destination, error)))
		return NULL;
	for (unsigned number = 2;
	     rename_to_free_name(destination->folder, destination->temporary_name,
				 end_of_path(destination->path, 0)) < 0;
	     number++) {
		if (errno != EEXIST) {
			fail(destination->path, errno, error);
			return NULL;
		}
		g_free(destination->path);
		destination->path = g_strdup_printf("%s.%u%s", stem, number, ending);
	}
	g_clear_pointer(&destination->temporary_name, g_free);
	g_free(destination->name);
	destination->name = g_strdup(destination->path);
	fstat(destination->fd, &destination->known_file);
	return g_steal_pointer(&destination);
}

void destination_free(struct destination *destination)
{
	discard_file(destination);
	g_free(destination->name);
	g_free(destination->path);
	g_free(destination->old_path);
	g_free(destination);
}

const char *destination_name(const struct destination *destination)
{
	return destination->name;
}

bool destination_is_file(const struct destination *destination)
{
	return destination->path;
}

bool destination_is_terminal(const struct destination *destination)
{
	return isatty(destination->fd);
}

bool destination_is_live(const struct destination *destination)
{
	return destination->is_live;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool destination_endangers(const struct destination *destination, const char *path)
{
	struct stat input, other;
	if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input)) < 0)
		return false;
	if (!destination->path)
		return fstat(destination->fd, &other) == 0 && is_same_file(&input, &other);
	return stat(destination->path, &other) == 0 &&
	       (is_same_file(&input, &other) ||
		(lstat(destination->old_path, &other) == 0 && is_same_file(&input, &other)));
}

gboolean destination_write(struct destination *destination, const void *data, size_t size,
			   GError **error)
{
	if (destination->fd < 0 && !create_file(destination, error))
		return FALSE;
	for (const char *next = data; size > 0;) {
		ssize_t written = write(destination->fd, next, size);
		if (written >= 0) {
			next += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = destination->fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return fail(destination->name, errno, error);
		}
	}
	return TRUE;
}

void destination_keep_all_earlier(struct destination *destination)
{
	destination->keeps_all_earlier = true;
}

static gboolean move_earlier_file(const struct destination *destination, GError **error)
{
	int folder = destination->folder;
	const char *name = end_of_path(destination->path, 0),
		   *old = end_of_path(destination->old_path, 0);
	struct stat earlier;
	if (fstatat(folder, name, &earlier, AT_SYMLINK_NOFOLLOW) < 0)
		return TRUE;
	bool keeps_all =
		destination->keeps_all_earlier || !is_same_file(&earlier, &destination->known_file);
	for (unsigned number = 1; keeps_all; number++) {
		g_autofree char *path = g_strdup_printf("%s.%u", destination->old_path, number);
		if (rename_to_free_name(folder, old, end_of_path(path, 0)) == 0 || errno == ENOENT)
			break;
		if (errno != EEXIST)
			return fail(path, errno, error);
	}
	return renameat(folder, name, folder, old) == 0 || errno == ENOENT ||
	       fail(destination->old_path, errno, error);
}

gboolean destination_publish(struct destination *destination, GError **error)
{
	if (destination->fd < 0 && !create_file(destination, error))
		return FALSE;
	if (destination->is_nameless && !give_temporary_name(destination, error))
		return FALSE;
	if (!destination->temporary_name)
		return TRUE;
	if (!move_earlier_file(destination, error))
		return FALSE;
	if (renameat(destination->folder, destination->temporary_name, destination->folder,
		     end_of_path(destination->path, 0)) < 0)
		return fail(destination->name, errno, error);
	g_clear_pointer(&destination->temporary_name, g_free);
	return TRUE;
}

gboolean destination_close(struct destination *destination, GError **error)
{
	/* Closing any copy of the descriptor brings out NFS's errors, before the earlier file
	 * moves. */
	int copy = fcntl(destination->fd, F_DUPFD_CLOEXEC, 3);
	if (copy >= 0 && close(copy) < 0)
		return fail(destination->name, errno, error);
	if (!destination_publish(destination, error))
		return FALSE;
	discard_file(destination);
	return TRUE;
}

void destination_remove(struct destination *destination)
{
	g_autofree char *place = g_path_get_dirname(destination->path);
	auto_close int folder = guarded_path_open_folder(place, false);
	const char *name = end_of_path(destination->path, 0);
	struct stat status;
	if (folder >= 0 && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    is_same_file(&status, &destination->known_file))
		unlinkat(folder, name, 0);
}
