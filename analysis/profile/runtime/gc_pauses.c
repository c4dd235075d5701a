/* A pause belongs to the oldest generation whose collection starts or ends within it. A concurrent
 * collection has two pauses or more. */
#include "analysis/profile/runtime/reading.h"

#include <profd/agent.h>

#include "analysis/profile/open_marks.h"

static void end_pause(struct runtime_reading *reading, const struct seen_event *seen)
{
	const struct runtime_process *process = reading->thread->process;
	uint64_t end = seen->event->time;
	if (process->is_taking_snapshot) {
		event_scene_mark(reading->scene, seen, MARK_PAUSE, "heap snapshot",
				 process->pause_start, end);
		return;
	}
	const char *generation =
		gc_generation_name(process->generation < 0 ? GC_OTHER : process->generation);
	uint64_t length = end - MIN(process->pause_start, end);
	if (seen->is_admitted)
		statistics_add_duration(&reading->summary->pauses, generation, length);
	g_autofree char *name = g_strdup_printf("GC pause (%s)", generation);
	struct mark *mark =
		event_scene_mark(reading->scene, seen, MARK_PAUSE, name, process->pause_start, end);
	if (mark && seen->is_admitted) {
		mark->is_counted = true;
		mark->value = (double)length;
	}
}

void gc_pauses_take_phase(struct runtime_reading *reading, const struct seen_event *seen)
{
	struct runtime_process *process = reading->thread->process;
	uint64_t phase = seen->event->fields[0];
	int generation = (int)MIN(seen->event->fields[1], GC_OTHER);
	if (phase == PROFD_GC_PRE_STOP_WORLD) {
		process->is_paused = true;
		process->is_taking_snapshot = false;
		process->generation = -1;
		process->pause_start = seen->event->time;
		open_marks_begin(reading->scene, seen, PAUSE_SLOT, MARK_PAUSE, "GC pause");
	} else if (phase == PROFD_GC_START || phase == PROFD_GC_END) {
		process->generation = MAX(process->generation, generation);
		if (phase == PROFD_GC_START && seen->is_admitted && !seen->event->is_earlier)
			reading->summary->collections[generation]++;
	} else if (phase == PROFD_GC_POST_START_WORLD) {
		open_marks_end(reading->scene, seen, PAUSE_SLOT);
		if (process->is_paused && !seen->event->is_earlier)
			end_pause(reading, seen);
		process->is_paused = false;
	}
}

void gc_pauses_take_resize(struct runtime_reading *reading, const struct seen_event *seen)
{
	uint64_t *largest = &reading->summary->largest_heap;
	if (seen->is_admitted)
		*largest = MAX(*largest, MIN(seen->event->fields[0], INT64_MAX));
}
