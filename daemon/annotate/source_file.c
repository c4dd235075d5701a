/* Judges the file that was opened, not the path that led there: a link can have any name. */
#include "daemon/annotate/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/account.h"
#include "base/descriptor.h"
#include "base/text/encodings.h"
#include "stacks/target/image/file_view.h"
#include "stacks/target/image/safe_open.h"

#define LARGEST_SOURCE (16 << 20)
#define MOST_LINES (1 << 20)

/* Of the languages that profd names lines of. Keys, settings and shell scripts have none of them.
 */
#define SOURCE_ENDINGS                                                                         \
	" c h i cc cp cpp cxx c++ hh hpp hxx h++ tcc ipp tpp txx inl inc def ixx cppm cu cuh " \
	"m mm s asm y yy ypp l ll lex rl re gperf go rs zig d di nim swift cr v odin jl hs "   \
	"ml mli mll mly adb ads pas pp f for f77 f90 f95 f03 f08 py pyw pyx pxd pxi java kt "  \
	"kts scala groovy clj cljc js mjs cjs jsx ts mts cts tsx cs fs vb rb php lua "

/* Such as C++'s <vector>, which has no ending. */
static bool is_standard_header(const char *path)
{
	return strstr(path, "/include/c++/") && !strchr(strrchr(path, '/'), '.');
}

static bool is_named_like_source(const char *path)
{
	const char *dot = strrchr(path, '.');
	if (!dot || strpbrk(dot, "/ "))
		return is_standard_header(path);
	g_autofree char *ending = g_ascii_strdown(dot + 1, -1);
	g_autofree char *word = g_strconcat(" ", ending, " ", NULL);
	return strstr(SOURCE_ENDINGS, word) != NULL;
}

static bool is_script(int fd)
{
	char start[128] = "";
	if (pread(fd, start, sizeof(start) - 1, 0) < 0 || !g_str_has_prefix(start, "#!"))
		return false;
	start[strcspn(start, "\n")] = '\0';
	return strstr(start, "python") || strstr(start, "node");
}

static bool lies_in(const char *path, const char *folder)
{
	g_autofree char *real = realpath(folder, NULL);
	return real && g_str_has_prefix(path, real) && (!real[1] || path[strlen(real)] == '/');
}

static bool is_or_holds(const char *folder, const char *other)
{
	g_autofree char *real = realpath(other, NULL);
	g_autofree char *inside = real ? g_strconcat(real, "/", NULL) : NULL;
	return inside && lies_in(inside, folder);
}

/* @user ran sudo. Without one, root has as its own only its home and the place where it works. */
static bool may_enter(const struct stat *folder, const char *path, const struct account *user)
{
	if (folder->st_mode & S_IXOTH)
		return true;
	if (!user || user->uid == 0)
		return folder->st_uid == 0 &&
		       (is_or_holds(path, ".") || is_or_holds(path, g_get_home_dir()));
	bool is_member = folder->st_gid == user->gid;
	for (guint i = 0; i < user->groups->len; i++)
		is_member |= folder->st_gid == g_array_index(user->groups, gid_t, i);
	return folder->st_uid == user->uid || (is_member && folder->st_mode & S_IXGRP);
}

/* Whether @path, which has no links, leads from @root to @file through folders that are open. */
static bool is_reachable(int root, const char *path, const struct stat *file)
{
	g_autoptr(account) user = account_of_sudo_user();
	g_auto(GStrv) names = g_strsplit(path + 1, "/", -1);
	g_autoptr(GString) walked = g_string_new("/");
	auto_close int at = open_path(root, "/");
	struct stat status;
	for (char **name = names; *name; name++) {
		if (fstat(at, &status) != 0 || !may_enter(&status, walked->str, user))
			return false;
		int next = openat(at, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		descriptor_close(&at);
		at = next;
		g_string_append_printf(walked, "%s/", *name);
	}
	return fstat(at, &status) == 0 && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

/* The kernel keeps all but root out of closed folders. A file's @path is from the root of its
 * mount namespace, which is profd's or the target's. */
static bool is_public(const char *path, const struct stat *status, int root)
{
	return status->st_mode & S_IROTH &&
	       (geteuid() != 0 || is_reachable(OWN_ROOT, path, status) ||
		(root != OWN_ROOT && is_reachable(root, path, status)));
}

static const char *judge(int fd, const struct stat *status, struct source_place place)
{
	g_autofree char *link = g_strdup_printf("/proc/thread-self/fd/%d", fd);
	g_autofree char *path = g_file_read_link(link, NULL);
	if (!path || !(is_named_like_source(path) || is_script(fd)))
		return "it is not named like source code, and a recording can name any file.\n"
		       "If it is a source, look up the lines in an editor.";
	if (!is_public(path, status, place.root) &&
	    !(place.trust == TRUST_FOLDER && lies_in(path, place.folder)))
		return "it is private or in a private folder, and a recording can name any file.\n"
		       "If it is the program's source, give its folder with --source.";
	return NULL;
}

static bool is_text(const char *text, size_t size)
{
	size_t lines = 0;
	for (size_t i = 0; i < size; i++)
		lines += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
	return strlen(text) == size && lines <= MOST_LINES;
}

GBytes *source_file_read(struct source_place place, size_t *budget, uint64_t *time,
			 const char **refusal)
{
	auto_close int fd = open_regular_file(place.root, place.path);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0) {
		if (errno == EACCES)
			*refusal = "you may not read it.\nGive --source a folder with a copy.";
		return NULL;
	}
	size_t size = (size_t)status.st_size;
	const char *objection = place.trust == TRUST_SERVER ? NULL : judge(fd, &status, place);
	if (!objection && size > MIN(LARGEST_SOURCE, *budget))
		objection = "it passes the limit of 16 MiB for a source, or 128 MiB in all.\n"
			    "Look up the lines in an editor.";
	g_autofree char *text = objection ? NULL : file_read_new(fd, size, 0);
	if (!objection)
		*budget -= size;
	if (!objection && !(text && is_text(text, size)))
		objection = "it is no text of up to a million lines.\n"
			    "Give --source a folder with a copy in UTF-8.";
	if (objection) {
		*refusal = objection;
		return NULL;
	}
	*time = time_of_change(&status);
	return g_bytes_new_take(g_steal_pointer(&text), size);
}

GPtrArray *source_file_split(GBytes *text)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	const char *at = g_bytes_get_size(text) ? g_bytes_get_data(text, NULL) : "";
	at = skip_byte_order_mark(at);
	while (*at) {
		size_t length = strcspn(at, "\r\n");
		g_ptr_array_add(lines, g_strndup(at, length));
		at += length;
		at += at[0] == '\r' && at[1] == '\n' ? 2 : at[0] != '\0';
	}
	return lines;
}
