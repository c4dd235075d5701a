/* Finds the waker among the recording's threads. */
#include "collectors/bpf/wake_records.h"

void wake_records_take(struct capture *capture, const struct sample *woken,
		       const struct wake_record *record)
{
	struct wake wake = { .woken = *woken,
			     .seen_time = record->seen_time,
			     .kind = record->kind,
			     .outsider_pid = record->pid,
			     .outsider_name = record->name };
	if (wake.kind == WAKER_THREAD) {
		struct thread *thread = process_table_thread(capture->processes, (pid_t)record->pid,
							     (pid_t)(record->tid ?: record->pid));
		wake.waker = sample_of(thread, woken->time);
		wake.waker.origin = record->origin;
		if (thread->process->is_before_command ||
		    (capture->options->tells_origins &&
		     !capture->sink->admits(capture->sink, thread, record->origin)))
			wake.kind = WAKER_OUTSIDER;
	}
	capture->sink->take_wake(capture->sink, &wake);
}
