/* Samples the goroutines and asyncio tasks that no thread is running, in wall mode's rounds. One
 * sample stands for all that wait in one place, for as long as their number stays the same. */
#pragma once

#include "collectors/capture.h"

struct task_sampler *task_sampler_new(struct capture *capture);
void task_sampler_free(struct task_sampler *sampler);

/* One round, which stands for the time from the last one up to @time. */
void task_sampler_poll(struct task_sampler *sampler, uint64_t time);

/* Hands the sink what it holds. Until @time, each task is taken to stay where it was last seen. */
void task_sampler_settle(struct task_sampler *sampler, uint64_t time);
