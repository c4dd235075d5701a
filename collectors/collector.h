/* The ways to sample a process, behind one interface. */
#pragma once

#include "collectors/capture.h"

typedef struct collector {
	const struct collector_type *type;
	/* The rate asked for, or the collector's own default. */
	uint32_t frequency;
} collector;

/* A collector opens in two steps, so that only the first needs rights. */
struct collector_type {
	const char *name;
	uint32_t default_cpu_frequency;
	/* It cannot take those of a running thread. */
	bool lacks_managed_frames;
	/* Gets from the kernel all that decides whose stack is read. Samples nothing yet.
	 * @options must outlive the collector. */
	struct collector *(*open)(const struct sampling_options *options, uint32_t frequency,
				  GError **error);
	/* Closes what decides that, of which another process now holds copies. May be NULL. */
	void (*give_up_control)(struct collector *collector);
	/* Reads the scope's processes into @capture and feeds it from GLib's main loop. */
	void (*start)(struct collector *collector, struct capture *capture);
	/* Takes no more samples, and drains those that it has. */
	void (*stop)(struct collector *collector);
	/* Before its capture goes. */
	void (*free)(struct collector *collector);
	/* Why it should be used only when asked for by name; or NULL. May itself be NULL. */
	const char *(*danger)(void);
};

/* Samples through perf events that copy the stack, and unwinds the copies as they arrive. */
extern const struct collector_type perf_collector_type;
/* Samples with no more than the right to debug: reads waiting threads through procfs, and stops
 * only those that run. */
extern const struct collector_type ptrace_collector_type;
/* For `--mode none`: it follows processes and their mappings, and samples nothing. */
extern const struct collector_type none_collector_type;

/* The best first. Ends with NULL. */
extern const struct collector_type *const collector_types[];

/* The rate at which @type samples; @asked is 0 for its default. */
uint32_t collector_frequency(const struct collector_type *type, enum sampling_mode mode,
			     uint32_t asked);

/* A target can notice a stop, so such a collector is used only when it is asked for by name. */
bool collector_stops_threads(const struct collector_type *type);

/* Opens @type; or, given NULL, the best that works and stops no thread, and says in @passed_over
 * why it is not a better one. That is NULL where the best did work. */
struct collector *collector_open(const struct collector_type *type,
				 const struct sampling_options *options, char **passed_over,
				 GError **error);
/* Whether collector_open() failed with @error although the ptrace collector would have worked. */
bool collector_error_asks_for_stops(const GError *error);

void collector_free(struct collector *collector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(collector, collector_free)
