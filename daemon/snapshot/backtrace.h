/* A dump or a crash report as text for people, with alike stacks grouped. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>

/* @report may be anything that parsed. The text, unlike JSON, is safe for a terminal. */
char *backtrace_spell(json_object *report, bool as_json);

/* "SIGSEGV at 0x0 (nothing is mapped there)", for a report or a crashed thread; not yet safe. */
char *backtrace_describe_signal(json_object *object);

/* The innermost frame of @thread that is the user's, failing that a library's; or NULL. */
json_object *backtrace_culprit(json_object *thread);
