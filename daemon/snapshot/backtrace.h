/* A dump or a crash report as text for people, with alike stacks grouped. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>

#include "analysis/profile/frame_view.h"

/* For --frames, whose @text may be NULL. A failure is a G_OPTION_ERROR. */
gboolean backtrace_parse_view(const char *text, bool as_json, enum frame_view *view,
			      GError **error);

/* @report may be anything that parsed. The text, unlike JSON, is safe for a terminal, and has
 * only the frames of @view. */
char *backtrace_spell(json_object *report, bool as_json, enum frame_view view);

/* "SIGSEGV at 0x0 (nothing is mapped there)", for a report or a crashed thread; not yet safe. */
char *backtrace_describe_signal(json_object *object);

/* The frame that @thread blames; else its innermost that is the user's, failing that a library's;
 * or NULL. */
json_object *backtrace_culprit(json_object *thread);
/* Its function, with the file where that is interpreted, as in "main (app.py)"; or NULL. */
char *backtrace_name_culprit(json_object *thread);
