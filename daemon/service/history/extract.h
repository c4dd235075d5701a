/* Cuts one recording out of the history, reading only the segments that reach into its time. */
#pragma once

#include "daemon/control/wire.h"
#include "daemon/service/history/host_clock.h"
#include "proto/stream_writer.h"

/* Reads the segments in the working folder. @query has both its times, on @clock. Unless @owner is
 * NO_OWNER, only what that user may see is written. Without a sample it fails, and @handler gets
 * nothing. */
gboolean history_extract(const Profd__V1__Query *query, struct host_clock clock, uint32_t owner,
			 packet_handler *handler, void *data, GError **error);
