/* --source and --include-source, for the commands that show source text or write a page. */
#pragma once

#include "analysis/annotation/code_finder.h"

struct format;

typedef struct source_options {
	gboolean is_included;
	GStrv folders;
	/* Set by source_options_apply(): borrowed, or NULL; and if the page is to hold source text.
	 */
	char **symbol_folders;
	struct code_finder *finder;
} source_options;

#define SOURCE_OPTION(folders)                                          \
	{                                                               \
		"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (folders), \
			"One more place to find source files", "DIR"    \
	}

#define INCLUDE_SOURCE_OPTION(flag)                                                \
	{                                                                          \
		"include-source", 0, 0, G_OPTION_ARG_NONE, (flag),                 \
			"Put source text and instructions into an HTML page", NULL \
	}

/* For a command that writes @format, and that @opens a page if it was given --open. */
gboolean source_options_apply(struct source_options *options, const struct format *format,
			      bool opens, char **symbol_folders, GError **error);

void source_options_clear(struct source_options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(source_options, source_options_clear)
