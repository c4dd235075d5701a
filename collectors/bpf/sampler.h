/* The privileged half of the BPF collector: the loaded programs, their timers and their filter. */
#pragma once

#include <glib.h>

#include "collectors/bpf/shared_words.h"
#include "collectors/options.h"
#include "stacks/runtimes/engine/walk.h"

typedef struct sampler {
	/* Descriptors; -1 for what this recording does not use. */
	int timer_program, poll_program, fork_link;
	/* Of int: the links of the hooks that tell of wakes. */
	GArray *wake_links;
	/* Of struct cpu_event; disabled at first, and for good with SAMPLE_NOTHING. */
	GArray *timers;
	/* NULL without kernel events. */
	struct hit_programs *hits;

	/* Keeps the successor of the timer's program in place. */
	int successors_descriptor;
	/* NULL once nothing more is to be loaded; the second also before that has begun. */
	struct loader *loader;
	struct engine_load *late_load;
	/* The loader has stayed with the service's broker, which has yet to use it. */
	bool awaits_broker;

	/* All that the other half needs. */
	int ring_descriptor, uploaded_processes_descriptor, runtime_hints_descriptor;
	/* -1 until the programs with the steps of engines are in use. */
	int uploaded_engines_descriptor;
	/* Those whose steps the programs have, or that the kernel has refused. */
	engine_set engines;
	/* The kernel has refused one of those programs. */
	bool lacks_engines;
	uint32_t ring_size;
	struct shared_words rule_slots, poll_marks, sleepers, sent_codes, lost_samples;
} sampler;

struct sampler *sampler_open(const struct sampling_options *options, GError **error);
void sampler_free(struct sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sampler, sampler_free)

/* A further timer that runs the program, disabled; or -1 with errno set. Unless it is a one-shot
 * timer, @cpu has come online, and gets the counters of kernel events too. */
int sampler_open_timer(const struct sampler *sampler, int cpu, bool is_one_shot);

/* Unless the programs have the steps of @engines, starts to load those that have all, on a thread;
 * and puts them to use at a later call. Until then, or if that fails, the host finishes the walks
 * through such an engine's code. */
void sampler_add_engines(struct sampler *sampler, engine_set engines);

/* Leaves this process only what the other half needs. */
void sampler_give_up_control(struct sampler *sampler);
