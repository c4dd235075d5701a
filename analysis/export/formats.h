/* The formats that profd writes. A new one is a file and a row in formats.c. */
#pragma once

#include "analysis/output/encoder.h"
#include "analysis/profile/merger.h"

/* Stands for the middle of a stack that is deeper than a consumer can hold. */
#define FRAMES_LEFT_OUT "[frames left out]"

struct format {
	const char *name;
	/* Ends with NULL. */
	const char *endings[3];
	/* Those with none are text. */
	enum compression compression;
	/* It has no place for events, but as a metric. */
	bool has_only_stacks;
	/* What the profile must hold. */
	enum profile_detail detail;
	/* NULL for the stream itself, which is written packet by packet. */
	void (*write)(const struct profile *profile, struct encoder *encoder);
	/* Why there is nothing to write, as a cause and a cure; or NULL. May be NULL itself. */
	const char *(*find_lack)(const struct profile *profile);
	/* False in the table. A command that was given --include-args sets it in a copy. */
	bool includes_arguments;
	/* NULL in the table. A command that was given --include-source or --open sets it. */
	struct code_finder *finder;
	/* The view is the default in the table. A command sets that of --frames in a copy. */
	struct frame_choice frames;
};

#define INCLUDE_ARGS_OPTION(flag)                                                               \
	{                                                                                       \
		"include-args", 0, 0, G_OPTION_ARG_NONE, (flag),                                \
			"Put the commands' arguments into an export; they may be secrets", NULL \
	}

/* Each writes all that its profile holds. format_write() takes out what is not for sharing. */
void folded_write(const struct profile *profile, struct encoder *encoder);
void lcov_write(const struct profile *profile, struct encoder *encoder);
const char *lcov_find_lack(const struct profile *profile);
void firefox_write(const struct profile *profile, struct encoder *encoder);
void trace_write(const struct profile *profile, struct encoder *encoder);
void pprof_write(const struct profile *profile, struct encoder *encoder);

/* By @name if there is one, else by the ending of @path, else by @fallback if there is one.
 * A failure is a G_OPTION_ERROR. */
const struct format *format_choose(const char *name, const char *path, const char *fallback,
				   GError **error);

/* For a format that has a `write`. Fails if @profile lacks what the format is about. */
gboolean format_write(const struct format *format, const struct profile *profile,
		      struct encoder *encoder, GError **error);

/* As "profd, pprof or folded". */
char *format_list_names(void);

/* Like destination_open(), but refuses to send binary data to a terminal. */
struct destination *format_open(const struct format *format, const char *path,
				enum destination_access access, GError **error);
struct encoder *format_new_encoder(const struct format *format, struct destination *destination);
