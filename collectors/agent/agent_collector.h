/* The collector of events: it listens to every agent among a recording's processes. */
#pragma once

#include "collectors/capture.h"

struct event_options {
	/* The list behind --events; NULL where there was none. */
	const char *list;
	bool is_lossless, wants_crashes;
	/* In bytes; 0 for the default. */
	uint64_t allocation_interval;
	/* The most frames of a runtime that an agent takes for one event. */
	uint32_t max_depth;
};

typedef struct agent_collector agent_collector;

/* Opens the socket for announcements, so it comes before a command is started. */
struct agent_collector *agent_collector_open(const struct event_options *options, GError **error);
void agent_collector_free(struct agent_collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(agent_collector, agent_collector_free)

/* What its agents are asked for. Change it before the environment is made. */
struct listening *agent_collector_listening(struct agent_collector *collector);

/* Before the start, its announce socket can pass to the collector of another process. One that has
 * closed its announce socket can only be freed. */
struct announce_socket *agent_collector_socket(struct agent_collector *collector);
void agent_collector_close_socket(struct agent_collector *collector);

struct listener;

/* Called inside each drain for as long as a target's crash is on offer; see crash_offer.h. */
typedef void crash_handler(void *data, pid_t pid, struct listener *listener);
void agent_collector_watch_crashes(struct agent_collector *collector, crash_handler *handler,
				   void *data);
/* Whether the agent of any target has had its signal handlers in place. */
bool agent_collector_has_met_crash_handler(const struct agent_collector *collector);

/* Has a thread of @pid call ROUTING_FUNCTION (agent/abi/routing.h), and returns once that has. */
typedef gboolean agent_router(void *data, pid_t pid, GError **error);

/* Before the start, for targets that have the injected library. The start calls @route once it
 * listens. The stop calls it again for a target that is too idle to undo the routing by itself. */
void agent_collector_set_router(struct agent_collector *collector, agent_router *route, void *data);

/* Before the start: the command is static, so neither it nor its children get the preload library.
 */
void agent_collector_expect_static_command(struct agent_collector *collector);

/* After the other collector's start: attaches to the agents that are running, and feeds @capture
 * from GLib's main loop. Fails where events were asked of given pids, and none can give any. */
gboolean agent_collector_start(struct agent_collector *collector, struct capture *capture,
			       GError **error);

/* Stops the agents' writing, and delivers all that they wrote. */
void agent_collector_stop(struct agent_collector *collector);

/* Leaves the agents and the capture, before that goes. */
void agent_collector_leave(struct agent_collector *collector);
