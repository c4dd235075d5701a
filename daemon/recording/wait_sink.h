/* Writes what samples wait on into the stream. */
#pragma once

#include "daemon/recording/stream_sink.h"

/* The stream's number for @object; 0 for NULL. */
uint32_t wait_sink_number(struct stream_sink *sink, struct wait_object *object);
