/* A command that `profd record` is about to start, and what a runtime may do to it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct launch {
	char **words;
	/* Owned. */
	char **environment;
	/* Of --calls and --coverage, with no spaces, commas or quotes in them; or NULL. */
	char **call_globs, **coverage_globs;
	bool wants_call_events;
	/* Set by a runtime whose own events the preload library would only repeat. */
	bool runtime_raises_events;
};

/* Whether the last part of @path matches one of @globs, which ends with NULL. Both take NULL. */
bool file_name_matches(const char *const *globs, const char *path);

/* Whether @word names a program that runs the rest of its words as a command. */
bool is_wrapper_program(const char *word);

/* The path of one of profd's own libraries, in the build tree or under profd's install prefix,
 * wherever that has been moved. @build_folder is its folder from the build tree's root. */
char *agent_library_path(const char *name, const char *build_folder, GError **error);

void launch_set(struct launch *launch, const char *variable, const char *value);
/* Puts @value before what @variable holds. Among options, the user's own then still win. */
void launch_prepend(struct launch *launch, const char *variable, const char *value,
		    const char *separator);
