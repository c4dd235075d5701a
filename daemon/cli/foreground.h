/* Runs a recording for a user who is watching: signals, progress, the end, and the summary. */
#pragma once

#include "daemon/cli/recording_request.h"
#include "daemon/recording/command.h"

/* Records until the duration is over, the scope's pids have exited, or a signal asks for the end.
 * @command, if not NULL, is released, gets the signals that were sent to profd alone, and is waited
 * for. Returns profd's exit status. */
int foreground_record(struct recording_request *request, struct command *command);

/* recording_open(), which asks on a terminal where only stops would work, and keeps the answer in
 * @options. A signal on the descriptor @signals ends the question. */
struct recording *foreground_open_recording(struct recording_options *options,
					    struct stream_writer *stream, int signals,
					    GError **error);

/* Before any thread starts. Returns the descriptor that the awaited signals arrive on. */
int foreground_prepare_process(bool awaits_saves);
