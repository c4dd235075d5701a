/* What the commands that read recordings share: the files, the filters, and the warnings. */
#pragma once

#include "analysis/output/encoder.h"
#include "analysis/profile/builder/builder.h"
#include "analysis/profile/runs.h"

#define DEFAULT_RECORDING "profile.profd"

#define INPUT_OPTION(paths)                                                \
	{                                                                  \
		"input", 'i', 0, G_OPTION_ARG_FILENAME_ARRAY, (paths),     \
			"Read this file, as if it were an operand", "FILE" \
	}

typedef struct input {
	/* The recordings to add up; "-" is standard input. */
	GStrv paths;
	struct filter *filter;
	/* NULL unless frames are to be named anew. */
	GStrv symbol_folders;
	/* Those folders are also searched for instructions, so they need add no name. */
	bool needs_code;
	/* Of other tools' profiles; NULL for each file's default. */
	char *sample_type;
	/* What was last read. */
	struct profile *profile;
	/* Borrowed. Unless it is NULL, it gets a run for each file that is loaded. */
	struct runs *runs;
} input;

void input_free(struct input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(input, input_free)

/* Parses a command's arguments: its @entries, the filters, --symbols, and the files, which its
 * help calls @operands. Leaves the paths NULL where none are given. */
struct input *input_parse_operands(char **argv, const char *operands, const char *summary,
				   const GOptionEntry *entries, GError **error);
/* The same for a command that adds up any number of files, by default profile.profd. */
struct input *input_parse(char **argv, const char *summary, const GOptionEntry *entries,
			  GError **error);

/* Each reads all files into a new profile. They warn of a cut file or an empty recording, and fail
 * if the filters leave no sample. The second, for a first reading, copies the streams and keeps
 * only totals. */
gboolean input_load(struct input *input, enum profile_detail detail, GError **error);
gboolean input_copy(struct input *input, struct encoder *encoder, GError **error);
/* input_load() with all that the html format shows. */
gboolean input_load_for_page(struct input *input, GError **error);

/* For a view of stacks alone: warns if what was loaded has events, but no samples to show. */
void input_suggest_metric(const struct input *input);
/* Once all is read: names each glob of --hide that hid nothing. */
void input_warn_of_idle_globs(const struct input *input);

/* Fails if writing @destination would replace one of the files. */
gboolean input_check_spared(const struct input *input, const struct destination *destination,
			    GError **error);
