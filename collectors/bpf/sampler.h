/* The privileged half of the BPF collector: the loaded programs, their timers and their filter. */
#pragma once

#include <glib.h>

#include "collectors/options.h"

/* A map's memory, shared with the programs. */
struct shared_words {
	uint64_t *words;
	uint32_t count;
};

typedef struct sampler {
	/* Descriptors; -1 for what this recording does not use. */
	int timer_program, poll_program, listing_program, fork_link;
	/* Of struct cpu_event; disabled at first. */
	GArray *timers;

	/* All that the other half needs. */
	int ring_descriptor, uploaded_processes_descriptor;
	uint32_t ring_size;
	struct shared_words rule_slots, poll_marks, lost_samples;
} sampler;

struct sampler *sampler_open(const struct sampling_options *options, GError **error);
void sampler_free(struct sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sampler, sampler_free)

/* A further timer that runs the program, disabled; or -1 with errno set. */
int sampler_open_timer(const struct sampler *sampler, int cpu);

/* Leaves this process only what the other half needs. */
void sampler_give_up_control(struct sampler *sampler);

/* The descriptor of a link that polls the threads of @pid, or of all processes for 0; or -1. */
int sampler_open_polls(struct sampler *sampler, pid_t pid);

/* Polls those threads once. Their records are in the ring when it returns. False if all still
 * sleep where they did. */
bool sampler_poll(int polls);

/* The same, for one thread. Linux 6.1 as first released finds only main threads. */
bool sampler_poll_thread(struct sampler *sampler, pid_t tid);

/* The descriptor of a link that lists the threads of @pid that need a poll; or -1. */
int sampler_open_changed_threads(struct sampler *sampler, pid_t pid);

/* How many it has put into @tids; -1 where it fails, or they fill the room. */
int sampler_list_changed_threads(int listing, pid_t *tids, unsigned room);
