/* The options that `record` and `attach` share. */
#pragma once

#include "analysis/profile/frame_view.h"
#include "daemon/cli/crash_request.h"
#include "daemon/cli/managed_options.h"
#include "daemon/cli/source_options.h"
#include "daemon/recording/recording.h"

typedef struct recording_request {
	/* All but the scope and the target, which are the command's to fill. */
	struct recording_options options;
	/* In nanoseconds; 0 for no limit. */
	uint64_t duration;
	char *output, *format, *socket;
	/* How much of the end is kept, in nanoseconds; 0 for all. */
	uint64_t last;
	struct typed_crash_options crashes;
	bool is_lossless, names_agent_events;
	gboolean includes_arguments, opens, injects;
	enum frame_view view;
	struct managed_options managed;
	GStrv symbol_folders;
	struct source_options source;
	/* What is no option, without the command's own name. */
	GStrv words;
} recording_request;

/* Parses @argv by @context, to which it adds the shared options and @own_entries, if not NULL.
 * Unless @names is NULL, only the shared options of those long names are added. */
struct recording_request *recording_request_parse(GOptionContext *context,
						  const GOptionEntry *own_entries,
						  const char *const *names, char **argv,
						  GError **error);
void recording_request_free(struct recording_request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording_request, recording_request_free)
