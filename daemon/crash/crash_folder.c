/* Lists the folder by its files' names, and leaves marks in it. */
#include "daemon/crash/crash_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "analysis/profile/order.h"
#include "base/account.h"
#include "base/descriptor.h"
#include "base/guarded_path.h"

#define USER_INFIX ".user."

int crash_folder_open(const char *path, GError **error)
{
	auto_close int found = guarded_path_open_folder(path, true);
	int folder = found >= 0 && faccessat(found, ".", W_OK, 0) == 0
			     ? openat(found, ".", O_RDONLY | O_CLOEXEC)
			     : -1;
	int cause = errno;
	if (folder < 0)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause),
			    "cannot write crash reports in %s: %s.\n%s", path,
			    cause == EPLANTED ? PLANTED_CAUSE : g_strerror(cause),
			    cause == EPLANTED ? PLANTED_CURE
					      : "Choose a folder that you can write.");
	return folder;
}

char *crash_stem_new(pid_t pid)
{
	return g_strdup_printf("crash-%d-%" PRId64, pid, g_get_real_time() / 1000);
}

bool crash_folder_has_crash_of(const char *path, pid_t pid)
{
	g_autofree char *prefix = g_strdup_printf("crash-%d-", pid);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	for (const char *name; folder && (name = g_dir_read_name(folder));)
		if (g_str_has_prefix(name, prefix))
			return true;
	return false;
}

int crash_folder_open_file(int folder, const char *name)
{
	struct stat status;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
		return -1;
	return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void crash_files_free(void *data)
{
	struct crash_files *files = data;
	g_free(files->stem);
	g_free(files->stage);
	g_ptr_array_unref(files->names);
	g_free(files);
}

static bool is_locked(int folder, const char *name)
{
	auto_close int fd = crash_folder_open_file(folder, name);
	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static void add_file(struct crash_files *files, int folder, const char *name, const char *ending)
{
	struct stat status = { 0 };
	fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW);
	files->size += status.st_size;
	g_ptr_array_add(files->names, g_strdup(name));
	if (g_str_has_prefix(ending, USER_INFIX)) {
		files->user = g_ascii_strtoull(ending + strlen(USER_INFIX), NULL, 10);
		files->has_user_mark = true;
		files->is_being_written |= is_locked(folder, name);
	} else if (!files->has_user_mark && !files->has_report) {
		files->user = status.st_uid;
	}
	files->has_report |= g_str_equal(ending, REPORT_ENDING);
	if (g_str_has_prefix(ending, STAGE_INFIX) && !files->stage) {
		files->stage = g_strdup(ending + strlen(STAGE_INFIX));
		files->is_being_written |= is_locked(folder, name);
	}
}

static void add_crash_file(struct crash_listing *listing, GHashTable *by_stem, int folder,
			   const char *name, const GMatchInfo *match)
{
	g_autofree char *stem = g_match_info_fetch(match, 1);
	struct crash_files *files = g_hash_table_lookup(by_stem, stem);
	if (!files) {
		char *rest;
		files = g_new0(struct crash_files, 1);
		files->stem = g_strdup(stem);
		files->pid = (pid_t)g_ascii_strtoll(strchr(stem, '-') + 1, &rest, 10);
		files->time = g_ascii_strtoll(rest + 1, NULL, 10);
		files->names = g_ptr_array_new_with_free_func(g_free);
		g_hash_table_insert(by_stem, files->stem, files);
		g_ptr_array_add(listing->crashes, files);
	}
	add_file(files, folder, name, name + strlen(stem));
}

static int compare_times(const void *left, const void *right, void *present)
{
	const struct crash_files *a = *(void *const *)left, *b = *(void *const *)right;
	int64_t now = *(const int64_t *)present;
	return COMPARE(b->time > now, a->time > now) ?: COMPARE(a->time, b->time) ?: a->pid - b->pid;
}

struct crash_listing *crash_folder_list(int folder)
{
	struct crash_listing *listing = g_new(struct crash_listing, 1);
	listing->crashes = g_ptr_array_new_with_free_func(crash_files_free);
	listing->removed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) by_stem = g_hash_table_new(g_str_hash, g_str_equal);
	/* Nothing else in the folder is ever touched. */
	g_autoptr(GRegex) own_names =
		g_regex_new("^(crash-\\d{1,9}-\\d{1,14})\\."
			    "(?:json|profd|tmp|stage\\.[a-z_]+|user\\.\\d{1,10})$|"
			    "^removed-([0-9a-f]{16})-(\\d{1,18})$",
			    G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
	DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	for (const struct dirent *entry; entries && (entry = readdir(entries));) {
		g_autoptr(GMatchInfo) match = NULL;
		if (!g_regex_match(own_names, entry->d_name, 0, &match))
			continue;
		if (g_str_has_prefix(entry->d_name, "crash"))
			add_crash_file(listing, by_stem, folder, entry->d_name, match);
		else
			g_hash_table_insert(listing->removed, g_match_info_fetch(match, 2),
					    GSIZE_TO_POINTER(g_ascii_strtoull(
						    strrchr(entry->d_name, '-') + 1, NULL, 10)));
	}
	if (entries)
		closedir(entries);
	g_ptr_array_sort_with_data(listing->crashes, compare_times,
				   &(int64_t){ g_get_real_time() / 1000 });
	return listing;
}

void crash_listing_free(struct crash_listing *listing)
{
	g_ptr_array_unref(listing->crashes);
	g_hash_table_unref(listing->removed);
	g_free(listing);
}

int crash_folder_mark_user(int folder, const char *stem, uid_t user)
{
	g_autofree char *name = g_strdup_printf("%s" USER_INFIX "%u", stem, user);
	int mark = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (mark < 0)
		return -1;
	give_to_sudo_user(mark);
	flock(mark, LOCK_EX);
	return mark;
}

void crash_folder_mark_missed(int folder, const char *stem)
{
	g_autoptr(crash_listing) listing = crash_folder_list(folder);
	for (guint i = 0; i < listing->crashes->len; i++) {
		const struct crash_files *files = listing->crashes->pdata[i];
		if (g_str_equal(files->stem, stem) && (files->has_report || files->stage))
			return;
	}
	g_autofree char *name = g_strconcat(stem, STAGE_INFIX "setup", NULL);
	mknodat(folder, name, S_IFREG | 0600, 0);
}
