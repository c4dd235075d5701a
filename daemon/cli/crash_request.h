/* The options for crash reports, from a command line or from a crashed program's environment. */
#pragma once

#include "daemon/crash/crash_options.h"

/* As they were typed; NULL or FALSE where they were not. */
typedef struct typed_crash_options {
	char *folder, *hook, *hook_timeout, *keep;
	gboolean is_private;
	bool is_from_environment;
} typed_crash_options;

void typed_crash_options_clear(struct typed_crash_options *typed);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(typed_crash_options, typed_crash_options_clear)

/* Each fills @typed. The entries end with an empty one, and are the caller's to free. */
GOptionEntry *crash_entries_new(struct typed_crash_options *typed);
void typed_crash_options_read_environment(struct typed_crash_options *typed);

/* Borrows the texts of @typed. After a failure, @options still holds all that was right. */
gboolean crash_options_parse(const struct typed_crash_options *typed, struct crash_options *options,
			     GError **error);

/* Fails where a crash would find that the hook or the folder cannot be used. Makes the folder. */
gboolean crash_options_check(const struct crash_options *options, GError **error);
