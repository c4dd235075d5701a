/* The collector of events: it listens to every agent among a recording's processes. */
#pragma once

#include "collectors/capture.h"

struct event_options {
	/* The list behind --events; NULL where there was none. */
	const char *list;
	bool is_lossless, wants_crashes;
	/* In bytes; 0 for the default. */
	uint64_t allocation_interval;
};

typedef struct ring_collector ring_collector;

/* Opens the socket for announcements, so it comes before a command is started. */
struct ring_collector *ring_collector_open(const struct event_options *options, GError **error);
void ring_collector_free(struct ring_collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ring_collector, ring_collector_free)

/* What its agents are asked for. Change it before the environment is made. */
struct listening *ring_collector_listening(struct ring_collector *collector);

/* Before the start, its door can pass to the collector of another process. One that has closed its
 * door can only be freed. */
struct door *ring_collector_door(struct ring_collector *collector);
void ring_collector_close_door(struct ring_collector *collector);

struct listener;

/* Called inside each drain for as long as a target's crash is on offer; see crash_offer.h. */
typedef void crash_handler(void *data, pid_t pid, struct listener *listener);
void ring_collector_watch_crashes(struct ring_collector *collector, crash_handler *handler,
				  void *data);
/* Whether the agent of any target has had its signal handlers in place. */
bool ring_collector_has_met_crash_handler(const struct ring_collector *collector);

/* Before the start: the command is static, so neither it nor its children get the preload library.
 */
void ring_collector_expect_static_command(struct ring_collector *collector);

/* After the other collector's start: attaches to the agents that are running, and feeds @capture
 * from GLib's main loop. Fails where events were asked of given pids, and none can give any. */
gboolean ring_collector_start(struct ring_collector *collector, struct capture *capture,
			      GError **error);

/* Stops the agents' writing, and delivers all that they wrote. */
void ring_collector_stop(struct ring_collector *collector);

/* Leaves the agents and the capture, before that goes. */
void ring_collector_leave(struct ring_collector *collector);
