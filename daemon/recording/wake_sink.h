/* Writes what blame is made of into the stream. These are members of a stream sink's base. */
#pragma once

#include "daemon/recording/stream_sink.h"

void wake_sink_take_tick(struct sink *base, uint64_t time);
void wake_sink_take_awake(struct sink *base, const struct sample *sample);
void wake_sink_take_wake(struct sink *base, const struct wake *wake);
