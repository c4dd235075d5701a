/* One search for what lies at the other ends of pipes and sockets. It reads only procfs and the
 * kernel's tables, and touches nothing of the recording, so it may run on any thread. */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "collectors/wall/wait_call.h"

/* Who waits, and on which of its descriptors. */
struct waiter {
	pid_t pid, tid;
	int descriptor;
};

struct peer_query {
	/* The search completes those of a socket. */
	struct descriptor_facts facts;
	struct waiter waiter;
	/* Unless a likely process holds the other end, all others are tried. */
	bool may_search_far;
	/* The rest is the answer. First, that the waiter no longer has its own end. */
	bool is_closed;
	/* Of pid_t. */
	GArray *holders;
	/* Their programs; or NULL. */
	char *peer;
};

/* Answers @queries, of struct peer_query. @likely is of pid_t. Ends early once @is_stopping. */
void peer_search_run(GArray *queries, const GArray *likely, const atomic_bool *is_stopping);

/* Whether a process can be at its other end, as far as is known. */
bool peer_is_possible(const struct descriptor_facts *facts);
/* Whether it is a socket whose address a search may find. A UDP socket can have another peer for
 * each packet, so a later look proves nothing. */
bool peer_address_is_due(const struct descriptor_facts *facts);
