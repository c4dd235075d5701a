/* Runs a recording for a user who is watching: signals, progress, the end, and the summary. */
#pragma once

#include "daemon/cli/recording_request.h"
#include "daemon/cli/relay.h"
#include "daemon/recording/command.h"
#include "daemon/recording/output.h"

/* Records until the duration is over, the scope's pids have exited, or a signal asks for the end.
 * @command and its started @relay are NULL for `attach`. The command is released and waited for.
 * Returns an enum exit_status, which says nothing of the command. */
int foreground_record(struct recording_request *request, struct output *output,
		      struct command *command, struct relay *relay);

/* The signals that end a recording. */
sigset_t foreground_ending_signals(void);

/* recording_open(), which asks on a terminal where only stops would work, and keeps the answer in
 * @options. A signal on the descriptor @signals ends the question. */
struct recording *foreground_open_recording(struct recording_options *options,
					    struct stream_writer *stream, int signals,
					    GError **error);

/* Where there is no relay; before any thread starts. Returns the descriptor that the awaited
 * signals arrive on. */
int foreground_await_signals(bool awaits_saves);
