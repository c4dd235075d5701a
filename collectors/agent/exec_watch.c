/* Learns of the exec from the process table, or from procfs where the kernel sends no records. */
#include "collectors/agent/exec_watch.h"

#include "base/clock.h"
#include "collectors/agent/run.h"

/* How long after its end a program may still turn out to have made an exec. */
#define EXEC_TIME SECOND

static void deliver_exec(struct link *link, const struct listening *listening, uint64_t time)
{
	/* The stream may have promised that nothing earlier follows. */
	time = MAX(time, link->capture->timeline->watermark + 1);
	g_autofree struct run *run =
		run_new(RUN_EVENTS, 0, time, &(uint64_t){ EVENT_program_replaced }, 1);
	struct thread_events events = { .thread = link->allocator,
					.run = run,
					.catalogue = listening->own_catalogue,
					.selected = &listening->selected };
	link->capture->sink->take_events(link->capture->sink, &events);
}

static bool shows_next_program(const struct process *process)
{
	struct task_status status;
	return process->program_mark && procfs_status(process->pid, process->pid, &status) &&
	       status.program_mark && status.program_mark != process->program_mark;
}

void exec_watch(struct link *link, const struct listening *listening)
{
	if (!link->allocator)
		return;
	const struct process *process = link->allocator->process;
	bool is_drained = !link->listener && !link->waiting;
	uint64_t exec_time = process->exec_time;
	if (link->capture->has_process_records) {
		if (!exec_time && !(is_drained && process->has_ended))
			return;
	} else if (!is_drained) {
		return;
	} else if (!exec_time && shows_next_program(process)) {
		exec_time = clock_now();
	}
	link->drained_time = link->drained_time ?: clock_now();
	if (exec_time)
		deliver_exec(link, listening, exec_time);
	if (exec_time || clock_now() - link->drained_time > EXEC_TIME)
		g_clear_pointer(&link->allocator, thread_unref);
}
