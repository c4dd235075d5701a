/* Sends and receives bytes on a Unix socket, with one descriptor beside them. */
#pragma once

#include <sys/types.h>

/* Like send(), with no SIGPIPE. @descriptor is -1 for none, and stays the caller's. */
ssize_t send_with_descriptor(int socket, const void *data, size_t size, int descriptor);

/* Like recv(). @descriptor gets the first one that came, or -1; any others are closed. */
ssize_t receive_with_descriptor(int socket, void *data, size_t size, int flags, int *descriptor);
