/* What the files of the collector of events share. */
#pragma once

#include "base/clock.h"
#include "collectors/agent/agent_collector.h"
#include "collectors/agent/link.h"

#define SEARCH_INTERVAL (90 * MILLISECOND)

struct agent_collector {
	struct timeline_source source;
	bool was_asked;
	struct listening *listening;
	struct announce_socket *announcements;

	struct capture *capture;
	struct search *search;
	guint announce_socket_watch, timer, interval_ms;
	uint64_t start_time, search_time;
	/* Of struct link. */
	GPtrArray *agents;
	/* Of struct run, in order of time from @next on. */
	GPtrArray *runs;
	guint next;
	bool has_just_delivered, is_muted, has_told_unavailable;
	/* It has noted a child that changed its ranges before they were read. */
	bool has_noted_early_change;
	uint64_t agent_count, event_count;
	/* Why an agent could not be reached. Kept for the start's error, and later a note. */
	char *refusal;
	crash_handler *on_crash;
	void *crash_data;
	bool has_met_crash_handler;
	agent_router *route;
	void *route_data;
	/* Of pid_t: the targets that were routed at the start. */
	GArray *routed;
	bool has_told_unrouted;
	/* Each is told once, of the first process that has it. */
	uint32_t notices;
};
