/* Passes a recording's packets to one client. A slow one loses its own data, and is told. */
#pragma once

#include "daemon/service/supervisor/connection.h"
#include "daemon/service/worker_channel.h"

enum subscriber_state {
	SUBSCRIBER_AWAITS_HEADER,
	SUBSCRIBER_FOLLOWS,
	/* Even definitions had to be dropped, so it starts again once it has caught up. */
	SUBSCRIBER_OVERRUN,
};

struct subscriber {
	struct connection *connection;
	struct session *session;
	enum subscriber_state state;
	/* The backlog past which samples and events are dropped. */
	size_t allowance;
	/* What it misses from now on is a loss. */
	bool has_begun;
	/* Not yet told. */
	uint64_t lost_samples, lost_events, lost_hits;
};

/* @report is a packet. Returns how many samples and events were dropped. */
uint64_t subscriber_offer(struct subscriber *subscriber, const struct report *report,
			  GBytes *packet);

/* Tells the last losses, and @failure unless that is NULL, and finishes the connection. */
void subscriber_finish(struct subscriber *subscriber, const GError *failure);
