/* Turns a client's untrusted bytes into a well-formed request. Who may do what comes later. */
#pragma once

#include "daemon/control/wire.h"

#define MOST_PIDS_IN_A_REQUEST 256

/* How many more bytes the request that starts with @bytes needs; -1, refusing, for one too long. */
ssize_t request_missing(const uint8_t *bytes, size_t size, GError **error);

/* @bytes are all of one, with its length. Every text in the result is valid UTF-8. */
Profd__V1__Request *request_parse(const uint8_t *bytes, size_t size, GError **error);

/* A Start may name one, and a Query may not. */
bool request_names_a_slice(char *const *units, size_t count);
