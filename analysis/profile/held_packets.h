/* A queue of any number of packets in bounded memory. The rest waits in a file without a name. */
#pragma once

#include "proto/stream_writer.h"

typedef struct held_packets held_packets;

struct held_packets *held_packets_new(void);
void held_packets_free(struct held_packets *held);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(held_packets, held_packets_free)

gboolean held_packets_add(struct held_packets *held, const Profd__V1__Packet *packet,
			  GError **error);
/* Hands all to @handler, in order, and leaves the queue empty. */
gboolean held_packets_release(struct held_packets *held, packet_handler *handler, void *data,
			      GError **error);
