/* Makes, opens and locks the state folder. */
#include "daemon/service/supervisor/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text/values.h"

#define TOKEN_BYTES 32

static gboolean fail(const struct state_folder *state, const char *inside, GError **error)
{
	return file_fail(
		g_file_error_from_errno(errno), error,
		"cannot use %s/%s: %s.\nName a folder that you can write with --state-dir.",
		state->path, inside,
		errno == ENOTDIR ? "it is a file or a link" : g_strerror(errno));
}

static gboolean open_top(struct state_folder *state, bool makes_it, GError **error)
{
	if (state->top)
		return TRUE;
	if (makes_it && g_mkdir_with_parents(state->path, 0700) != 0)
		return fail(state, "", error);
	int top = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;
	if (top < 0 || fstat(top, &status) != 0)
		return !makes_it || fail(state, "", error);
	if (status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))) {
		state->top = top;
		return TRUE;
	}
	close(top);
	return !makes_it ||
	       file_fail(G_FILE_ERROR_PERM, error,
			 "others can write to %s, and so could forge the history.\n"
			 "Run `chown %u` and `chmod 700` on it, or name another with --state-dir.",
			 state->path, geteuid());
}

static gboolean open_inside(struct state_folder *state, const char *name, bool makes_it,
			    gid_t group, int *folder, GError **error)
{
	if (*folder)
		return TRUE;
	if (makes_it && mkdirat(state->top, name, 0700) != 0 && errno != EEXIST)
		return fail(state, name, error);
	int fd = openat(state->top, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return !makes_it || fail(state, name, error);
	if (fchown(fd, geteuid(), group) != 0 || fchmod(fd, 0770) != 0) {
		fail(state, name, error);
		close(fd);
		return FALSE;
	}
	*folder = fd;
	return TRUE;
}

gboolean state_folder_open(struct state_folder *state, bool makes_it, gid_t group, GError **error)
{
	if (!open_top(state, makes_it, error))
		return FALSE;
	if (!state->top)
		return TRUE;
	state->is_locked = flock(state->top, LOCK_EX | LOCK_NB) == 0;
	if (!state->is_locked && makes_it)
		return file_fail(G_FILE_ERROR_EXIST, error,
				 "another profd service uses %s.\n"
				 "Stop that one, or name another folder with --state-dir.",
				 state->path);
	return !state->is_locked ||
	       (open_inside(state, "history", makes_it, group, &state->history, error) &&
		open_inside(state, "crashes", makes_it, group, &state->crashes, error));
}

void state_folder_close(struct state_folder *state)
{
	const int descriptors[] = { state->history, state->crashes, state->top };
	for (size_t i = 0; i < G_N_ELEMENTS(descriptors); i++)
		if (descriptors[i])
			close(descriptors[i]);
}

char *state_folder_token_file(struct state_folder *state, GError **error)
{
	if (!open_top(state, true, error))
		return NULL;
	g_autofree char *path = g_build_filename(state->path, "token", NULL);
	if (access(path, F_OK) == 0)
		return g_steal_pointer(&path);
	uint8_t secret[TOKEN_BYTES];
	if (getentropy(secret, sizeof(secret)) != 0) {
		fail(state, "token", error);
		return NULL;
	}
	g_autofree char *token =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, secret, TOKEN_BYTES);
	if (!g_file_set_contents_full(path, token, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error))
		return NULL;
	g_message("made a token for HTTP in %s", path);
	return g_steal_pointer(&path);
}

unsigned state_folder_count_crashes(const struct state_folder *state)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", state->crashes);
	g_autoptr(GDir) entries = state->crashes ? g_dir_open(path, 0, NULL) : NULL;
	unsigned count = 0;
	for (const char *name; entries && (name = g_dir_read_name(entries));)
		count += g_pattern_match_simple("crash-*.json", name);
	return count;
}
