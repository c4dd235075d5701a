/* Picks the events that name a handle out of a batch, since later events need them. */
#pragma once

#include "proto/stream_writer.h"

/* Learns from each packet of a stream which event types name a handle: @is_naming gets a bool for
 * each type, from the first on. */
void name_events_follow(GArray *is_naming, const Profd__V1__Packet *packet);

/* If @batch, which has been checked, holds any, hands @handler a batch of those alone. */
void name_events_extract(const GArray *is_naming, const Profd__V1__EventBatch *batch,
			 packet_handler *handler, void *data);
