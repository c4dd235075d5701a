/* Takes the stack of a thread that a poll has found running. The sampling timer's nearest stack is
 * up to half a period away, by when a lock's holder may be anywhere. */
#pragma once

#include "collectors/bpf/sampler.h"

struct one_shot_timers;

/* Borrows @sampler. */
struct one_shot_timers *one_shot_timers_new(const struct sampler *sampler);
void one_shot_timers_free(struct one_shot_timers *timers);

/* Has the timer's program run once on @cpu, a few microseconds from now; but only once for each
 * @tick_time. */
void one_shot_timers_fire(struct one_shot_timers *timers, int cpu, uint64_t tick_time);

/* @cpu has been offline, which has ended its events. */
void one_shot_timers_forget(struct one_shot_timers *timers, int cpu);
