/* A recording that this process makes by itself. */
#pragma once

#include "daemon/recording/recording.h"

struct recording *local_recording_open(const struct recording_options *options,
				       struct stream_writer *stream, GError **error);
