/* A recording that the service makes, whose packets pass into a local stream. */
#pragma once

#include "daemon/recording/recording.h"

/* Whether a recording or a dump is to be asked of the service first. @typed is that of --socket. */
bool remote_is_wanted(const char *typed);

/* Whether the service's @failure ends the matter. If not, the caller is to do the work itself, and
 * @passed_over says why; that stays NULL where there is no service. */
bool remote_failure_is_final(const char *typed, const GError *failure, char **passed_over);

struct recording *remote_recording_open(const struct recording_options *options,
					struct stream_writer *stream, GError **error);
