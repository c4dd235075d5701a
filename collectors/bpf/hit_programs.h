/* The privileged half of kernel events: their programs, and what triggers those. */
#pragma once

#include "collectors/bpf/loader.h"
#include "collectors/bpf/shared_words.h"
#include "collectors/events/kernel_event.h"
#include "collectors/options.h"

/* Each has a type of program. */
enum hit_trigger { BY_COUNTER, BY_TRACEPOINT, BY_PROBE, BY_CALL, HIT_TRIGGERS };

/* Of each trigger, the program that takes stacks; -1 where there is none. */
struct stack_programs {
	int each[HIT_TRIGGERS];
};

struct hit_programs {
	const struct kernel_events *events;
	const struct scope *scope;
	struct hit_settings settings;
	/* Those that links run, and the maps of their successors. Descriptors, or -1. */
	struct stack_programs programs;
	int successors[HIT_TRIGGERS], call_hooks[2];
	/* Of int. The second has the probes that are everywhere. */
	GArray *links, *everywhere_links;
	/* Of struct cpu_event. */
	GArray *counter_links;
	/* Of each probe, a flag for each site: it is planted in every process that maps its file.
	 */
	bool is_everywhere[MOST_KERNEL_EVENTS][MOST_PROBE_SITES];

	/* All that the other half needs. */
	struct shared_words tallies, state;
	int blocked_calls_program;
	/* Of struct cpu_event: those that give a counter's total or its times; or NULL. */
	GArray *counters[MOST_KERNEL_EVENTS];
};

/* Whether the program can run at each occurrence. */
static inline bool counter_sees_all(const struct kernel_event *counter)
{
	return counter->kind == KERNEL_EVENT_SOFTWARE && !counter->counts_time;
}

/* Adds the events' share to the settings and sizes of @loader, before anything is loaded. */
struct hit_programs *hit_programs_new(const struct sampling_options *options,
				      struct loader *loader);
void hit_programs_free(struct hit_programs *hits);

/* Changes nothing of @hits, so any thread may call it. False if the kernel has refused one. */
bool hit_programs_load(const struct hit_programs *hits, struct loader *loader, bool with_engines,
		       struct stack_programs *loaded);
/* Takes over what is @loaded: as the first of its kind, or in place of that. */
void hit_programs_use(struct hit_programs *hits, struct loader *loader,
		      struct stack_programs *loaded);

/* Once there are programs in use. Nothing counts until the switch in the state is on. */
gboolean hit_programs_attach(struct hit_programs *hits, struct loader *loader, GError **error);
/* For a CPU that has come online. Returns 0 or an errno. */
int hit_programs_cover_cpu(struct hit_programs *hits, int cpu);
/* Plants the probes that are not everywhere in process @pid, for as long as its thread @tid lives,
 * and appends the descriptors that keep them. With @is_replacement, plants the others. Any thread
 * may call it. Returns 0 or an errno. */
int hit_programs_plant(const struct hit_programs *hits, pid_t pid, pid_t tid, bool is_replacement,
		       GArray *links);
/* Has the replacements count, and removes the probes that are everywhere, which is slow. Any one
 * thread may call it. */
void hit_programs_use_replacements(const struct hit_programs *hits);

/* How often the kernel has skipped the programs of tracepoints and calls, for any process. */
uint64_t hit_programs_skipped(const struct hit_programs *hits);

void hit_programs_give_up_control(struct hit_programs *hits);

/* An array of int that closes them when it goes. */
GArray *links_new(void);
