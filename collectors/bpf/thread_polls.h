/* Wall-clock rounds through the BPF task iterator. */
#pragma once

#include "collectors/bpf/sampler.h"
#include "collectors/bpf/shared.h"
#include "collectors/capture.h"

struct thread_polls;

/* Gives @capture time accounting, and starts the rounds. */
struct thread_polls *thread_polls_start(struct sampler *sampler, struct capture *capture,
					uint32_t frequency);
void thread_polls_free(struct thread_polls *polls);

/* Enters a poll's record in time accounting. @sample has its thread, and its stack if it waits. */
void thread_polls_take(struct thread_polls *polls, const struct stack_record *record,
		       struct sample *sample);

/* @cpu has come online. */
void thread_polls_renew_cpu(struct thread_polls *polls, int cpu);

/* The next round reads every thread again, whether or not it has run. */
void thread_polls_see_all(struct thread_polls *polls);
