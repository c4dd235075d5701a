/* What both ends of the control socket agree on, beyond the schema. */
#pragma once

#include <glib.h>

#include "collectors/options.h"
#include "proto/control.pb-c.h"
#include "proto/stream_format.h"

#define DEFAULT_SOCKET "/run/profd.sock"
#define SOCKET_VARIABLE "PROFD_SOCKET"

#define LENGTH_SIZE 4
#define LARGEST_REQUEST (64u << 10)
#define LARGEST_REPLY (16u << 20)
/* How far from now a query may end. */
#define LONGEST_QUERY_WAIT_SECONDS 3600

/* Its codes are those of enum Reason. */
#define REFUSAL g_quark_from_static_string("profd-refusal")
#define REASON(name) PROFD__V1__REASON__REASON_##name
#define refuse_as(name, error, ...) (g_set_error(error, REFUSAL, REASON(name), __VA_ARGS__), FALSE)

/* A request around @message that lives to the end of the block, as REQUEST(STOP, stop, &stop). */
#define REQUEST(KIND, field, message)                                                             \
	(&(Profd__V1__Request){ .base = PROTOBUF_C_MESSAGE_INIT(&profd__v1__request__descriptor), \
				.kind_case = PROFD__V1__REQUEST__KIND_##KIND,                     \
				.field = (message) })

/* @message behind its length. */
GBytes *wire_pack(const ProtobufCMessage *message);
/* A reply that refuses. An @error of another domain counts as REASON_FAILED. */
GBytes *wire_pack_refusal(const GError *error);
uint32_t wire_length(const uint8_t bytes[LENGTH_SIZE]);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profd__V1__Request, message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profd__V1__Reply, message_free)

/* A repeated field as a list that ends with NULL. The texts stay the message's. */
char **message_list(char **texts, size_t count);

const char *name_of_mode(enum sampling_mode mode);
/* "" is cpu. -1 for a name that is none of them. */
int mode_of_name(const char *name);
