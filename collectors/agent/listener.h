/* A recording's slot in one agent: the checked memfd, its mappings, and the lock that holds it. */
#pragma once

#include <sys/types.h>

#include "collectors/agent/reader.h"
#include "collectors/agent/selection.h"

#define LONGEST_ALLOCATION_INTERVAL (1u << 30)
#define DEFAULT_EVENT_BUFFER (64 << 20)
/* Where writers wait, a buffer that stays in the processor's cache serves them better. */
#define LOSSLESS_EVENT_BUFFER (16 << 20)

/* What a recording's listeners share. */
struct listening {
	/* The list behind --events. */
	char *events;
	struct catalogue *own_catalogue;
	/* The events of profd's own catalogue that are to be written. */
	struct event_set selected;
	struct abi_settings settings;
	struct cycle_clock clock;
};

/* With the default settings, which may be changed before the first listener opens. */
struct listening *listening_new(const char *events);
void listening_free(struct listening *listening);

typedef struct listener {
	int fd;
	/* The agent's pid in its own namespace, as it says. */
	pid_t own_pid;
	struct ring_memory memory;
	struct life *life;
	struct event_set selected;
	struct ring_reader *reader;
} listener;

/* Takes a free slot in the memfd @fd, and takes @fd over. @announced is the slot that the agent
 * has set up and locked through @fd, or -1. The error's message reads on from "the agent ". */
struct listener *listener_open(int fd, int announced, struct listening *listening, uint64_t since,
			       const struct ring_handler *handler, GError **error);

/* Only checks and maps the control memory: the result has no slot and no reader. */
struct listener *listener_look(int fd, struct catalogue *own, GError **error);

/* Whether a process still maps the memory. After its exit or exec, one more drain gets the rest. */
bool listener_has_writer(const struct listener *listener);

/* Leaves the slot, and gives its memory back to the system. */
void listener_free(struct listener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(listener, listener_free)

/* Checks the header at @memory->control against the file's @size, and fills in its facts. */
gboolean listener_read_header(struct ring_memory *memory, uint64_t size, struct catalogue *own,
			      GError **error);
