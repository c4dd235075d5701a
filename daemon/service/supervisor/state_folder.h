/* The folder that holds the history, the crash reports and the token. Only root can enter it;
 * workers get descriptors of the two folders inside, which their group may write. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

struct state_folder {
	const char *path;
	/* Each is 0 until it is open. */
	int top, history, crashes;
	bool is_locked;
};

/* Opens what there is, and with @makes_it all of it, for this service alone. May be repeated. */
gboolean state_folder_open(struct state_folder *state, bool makes_it, gid_t group, GError **error);
void state_folder_close(struct state_folder *state);

/* The path of the token's file, which it fills with a random token if it is missing. */
char *state_folder_token_file(struct state_folder *state, GError **error);

unsigned state_folder_count_crashes(const struct state_folder *state);
