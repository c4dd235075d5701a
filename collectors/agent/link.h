/* One agent that a recording listens to, and what its runs do at their moment on the timeline. */
#pragma once

#include "collectors/agent/listener.h"
#include "collectors/capture.h"

struct link {
	struct agent_collector *collector;
	struct capture *capture;
	/* NULL once all that the agent wrote has been read. */
	struct listener *listener;
	struct catalogue *catalogue;
	struct event_set selected;
	/* As profd and as the agent sees it. */
	pid_t pid, own_pid;
	/* Of the memfd, which can be both announced and found. */
	ino_t inode;
	/* Anyone can announce an agent. Nothing counts until its process proves to be a target. */
	bool is_target;
	/* When the agent was met, the listening began, and its seccomp filters were last counted.
	 */
	uint64_t since, start_time, sandbox_time;
	/* When an injected agent was last asked to review its routing. */
	uint64_t review_time;
	/* How many of its runs wait on the timeline. */
	size_t waiting;

	/* Kept where an exec is learnt from procfs, perhaps before the last events ahead of it. */
	struct thread *main_thread;
	/* A thread of the program, from its first sampled allocation until its end is known. */
	struct thread *allocator;
	/* When the last of its runs was found to be delivered. */
	uint64_t drained_time;
	bool has_delivered, doubts_labels, has_noted_full_table;
	/* A note says why it gives none of some selected event. */
	bool has_told_unavailable;
	uint64_t mappings_read_time;
	/* For earlier_mappings.c; NULL once they are delivered. */
	GArray *earlier_mappings;
	/* When those of a forked child were read; else 0. */
	uint64_t inherited_mappings_time;
	/* From the agent's thread ids to profd's, where the two differ; else NULL. */
	GHashTable *tids;
	/* A secret that keeps its functions apart from all others in the store. */
	uint64_t salt;
	/* The store's generation when it was last asked for names; and whether a frame has lacked
	 * its names since. */
	uint32_t names_generation;
	bool lacks_names;
	/* For closing.c. */
	struct {
		bool is_awaited;
		uint32_t number;
		uint64_t tickets, active_time;
	} closing;
};

/* Whether the link's process is one of the recording's, as far as is known by now. */
bool link_check_target(struct link *link);

/* Where the kernel sends no records: brings the process up to date from procfs. */
void link_read_process(struct link *link);

/* Before each drain: has the agent name its functions again, before the store can drop them. */
void link_renew_names(struct link *link);

/* Returns how many events it gave to the sink. */
size_t link_deliver(struct link *link, const struct run *run);
