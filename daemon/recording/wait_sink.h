/* Writes what samples wait on into the stream, and has each futex in a file's data named. */
#pragma once

#include "daemon/recording/stream_sink.h"

/* The stream's number for what @sample waits on, or 0. */
uint32_t wait_sink_number(struct stream_sink *sink, const struct sample *sample);

/* False, with nothing done, where @answer is for a frame. */
bool wait_sink_take_name(struct stream_sink *sink, const struct name_answer *answer);
