/* The rule of --hide: which functions and modules a view leaves out. */
#pragma once

#include "analysis/profile/segment.h"

#define HIDE_HELP "Leave out these functions or modules; their time goes to the caller"
#define HIDE_OPTION(lists)                                                                \
	{                                                                                 \
		"hide", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (lists), HIDE_HELP, "GLOB,..." \
	}

typedef struct hidden_names {
	GPtrArray *globs;
	/* Of bool, by glob: it has hidden a frame. */
	GArray *has_matched;
} hidden_names;

void hidden_names_free(struct hidden_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hidden_names, hidden_names_free)

/* Adds a @list of globs, parted by commas outside of brackets, to *@to, which starts as NULL.
 * A failure is a G_OPTION_ERROR. */
gboolean hidden_names_add(struct hidden_names **to, const char *list, GError **error);

/* The same for each of @lists, which may be NULL. */
gboolean hidden_names_add_all(struct hidden_names **to, char **lists, GError **error);

/* By frame, to be freed: the frame that is left of it, or 0. A frame that loses some of its inlined
 * functions is added to @segment, whose frames and lines must be the caller's own. */
uint32_t *hide_frames(struct hidden_names *names, struct segment *segment);
