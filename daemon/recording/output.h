/* Where a recording's stream goes: a file or a pipe, in any format, and the closing summary. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

#include "analysis/profile/frame_view.h"
#include "proto/stream_writer.h"

typedef struct output output;

/* @path is NULL for the default and "-" for standard output; @format is NULL to go by the ending.
 * A wrong name is a G_OPTION_ERROR. Checks that the path can be written, but leaves an earlier
 * file alone until the stream begins: a recording that cannot start destroys nothing. */
struct output *output_open(const char *path, const char *format, GError **error);
void output_free(struct output *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(output, output_free)

/* Lives as long as @output. Writing to it never waits for a disk or a slow reader: past a bounded
 * backlog, samples are dropped and counted in the stream. */
struct stream_writer *output_stream(struct output *output);

struct output_options {
	/* An export is to hold the commands' arguments. */
	bool includes_arguments;
	/* For a stream that can be had again: an export goes without its backup. See backup.h. */
	bool skips_backup;
	/* Events wait for a slow output, for as long as that takes data at all. */
	bool keeps_all_events;
	/* Of the summary and of an export. The stream keeps all frames. */
	enum frame_view view;
	/* The same for --hide, and outlives the output; or NULL. */
	struct hidden_names *hidden;
	/* The summary is to have the busiest intervals, for which all stacks are kept. */
	bool has_intervals;
	/* Gives a page its source text, and outlives the output; or NULL. */
	struct code_finder *finder;
};

/* Before the stream begins. */
void output_set_options(struct output *output, struct output_options options);

/* For a source that can wait: returns once the next packet will not be dropped. */
void output_wait_for_room(struct output *output);

/* Before the stream begins: keeps its last @span nanoseconds, for as long as @output lives. With
 * @is_alone, they are all that is written, and only at the end. */
const struct window *output_keep_window(struct output *output, uint64_t span, bool is_alone);

/* Whether writing it would destroy or move the file at @path. */
bool output_endangers(const struct output *output, const char *path);

const char *output_path(const struct output *output);
const struct destination *output_destination(const struct output *output);
const struct format *output_format(const struct output *output);

/* FALSE once a write has failed, as on a full disk or a closed pipe. */
gboolean output_check(struct output *output, GError **error);

struct output_progress {
	uint64_t samples, truncated_samples, lost_samples, events, lost_events, bytes;
};

struct output_progress output_progress(struct output *output);

/* News of the backup, or the next of the first few notes, or NULL. The summary leaves out those
 * that were taken. */
const char *output_take_note(struct output *output);

/* After stream_end(): writes what is left, or the whole export. */
gboolean output_finish(struct output *output, GError **error);

/* The hottest functions, the quality line, and where the profile went. */
void output_print_summary(struct output *output, FILE *to);
