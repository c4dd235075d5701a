/* What a stop does to a read or a write, which depends on the file behind it. */
#pragma once

#include "stacks/arch/borrowed_thread.h"

/* A pipe takes so little either whole or not at all. */
bool transfer_is_atomic_write(const struct borrowed_thread *thread);

enum socket_limit {
	SOCKET_NO_LIMIT,
	SOCKET_TIMEOUT,
	/* SO_RCVLOWAT; or profd cannot tell. */
	SOCKET_LEAST_COUNT,
};

/* What the socket that the thread reads from adds to its call. Other files add nothing. */
enum socket_limit transfer_socket_limit(pid_t pid, const struct borrowed_thread *thread);

/* Whether the call has ended with a part of its bytes, and would have gone on but for the stop. */
bool transfer_is_cut_short(const struct borrowed_thread *thread);
