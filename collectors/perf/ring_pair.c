/* Turns the samples in a pair of rings into hits. */
#include "collectors/perf/ring_pair.h"

#include "collectors/perf/call_tracker.h"
#include "collectors/perf/copied_stack.h"
#include "collectors/perf/event_sampler_state.h"

static void take_sample(void *data, const struct perf_sample_start *record, uint64_t time, int cpu)
{
	struct ring_pair *rings = data;
	struct event_sampler *sampler = rings->sampler;
	struct event_source *source = sampler->sources, *end = source + sampler->source_count;
	int rung = NO_RUNG;
	while (source < end && (rung = event_source_rung_of(source, record->event_id)) == NO_RUNG)
		source++;
	/* The idle task has the pid 0; at the very end of an exit it is -1. */
	if (source == end || (pid_t)record->pid <= 0 || (pid_t)record->tid <= 0)
		return;
	sampler->copy_counts[source->number]++;
	const uint64_t *words = (const uint64_t *)(record + 1);
	uint64_t weight = source->has_frequency
				  ? *words++
				  : period_ladder_weigh(&source->ladder, rung, time,
							perf_rings_may_be_losing(rings->fine, cpu));
	if (!weight)
		return;
	event_source_meet(source, (pid_t)record->tid);
	struct capture *capture = sampler->capture;
	struct thread *thread =
		process_table_thread(capture->processes, (pid_t)record->pid, (pid_t)record->tid);
	if (thread->process->is_before_command)
		return;

	struct hit hit = { .source = source->number, .sample = sample_of(thread, time) };
	hit.sample.cpu = cpu;
	hit.sample.weight = weight;
	bool is_call = source->event.kind == KERNEL_EVENT_SYSTEM_CALL;
	const uint32_t *raw = NULL;
	bool is_probe = kernel_event_is_probe(&source->event);
	copied_stack_unwind(words, is_call ? &raw : NULL, is_probe ? NULL : sampler->probed_code,
			    capture, &hit.sample);
	if (is_probe)
		probed_code_add_hit(sampler->probed_code, &source->event, &hit.sample);
	if (is_call)
		call_tracker_enter(sampler->calls, &hit, raw);
	else
		capture_take_hit(capture, &hit);
	stack_unref(hit.sample.stack);
}

static void lose_fine(void *data, uint64_t count)
{
	/* A coarse rung has stood in. */
}

static void lose_coarse(void *data, uint64_t count)
{
	capture_count_loss(((struct ring_pair *)data)->sampler->capture, LOST_HITS, "ring full",
			   count);
}

void ring_pair_start(struct ring_pair *rings, struct capture *capture)
{
	struct perf_sample_reader reader = { take_sample, lose_fine, rings,
					     .has_only_samples = true, .unit = LOST_HITS };
	perf_rings_start(rings->fine, capture, &reader);
	reader.lose = lose_coarse;
	perf_rings_start(rings->coarse, capture, &reader);
}

void ring_pair_clear(struct ring_pair *rings)
{
	g_clear_pointer(&rings->fine, perf_rings_free);
	g_clear_pointer(&rings->coarse, perf_rings_free);
}
