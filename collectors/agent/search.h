/* Looks for agents that do not announce themselves: those that ran before the recording, and those
 * in programs that did not get its environment. */
#pragma once

#include "collectors/agent/finder.h"
#include "collectors/capture.h"

struct search;

struct search_handler {
	/* Whether the recording listens to @pid already. */
	bool (*is_linked)(void *data, pid_t pid);
	/* Takes @fd over, which is valid only for AGENT_FOUND. Never called for AGENT_ABSENT. */
	void (*found)(void *data, pid_t pid, enum agent_search result, int fd);
	/* A process that search_hear_of_go() named has a child. */
	void (*child_of_go)(void *data, pid_t parent);
	void *data;
};

struct search *search_new(struct capture *capture, const struct search_handler *handler);
/* An agent that started at @time in @pid has been heard. */
void search_hear(struct search *search, pid_t pid, uint64_t time);

/* @pid is a Go program whose children get no preload library. */
void search_hear_of_go(struct search *search, pid_t pid);

/* At the end: adds a note if a program had an agent that was never heard. */
void search_finish(struct search *search);

void search_free(struct search *search);

/* Looks into the processes that have the agent's library mapped and are not linked. Returns
 * whether one is likely to be found by a later call, which holds for a limited number of calls. */
bool search_run(struct search *search);
