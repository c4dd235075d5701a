/* Joins the parts of the ptrace collector. */
#include "collectors/collector.h"

#include <errno.h>

#include "base/clock.h"
#include "base/failure.h"
#include "collectors/ptrace/discovery.h"
#include "collectors/ptrace/stopper.h"
#include "collectors/remap_watch.h"
#include "collectors/wall/rounds.h"
#include "collectors/wall/still_thread.h"
#include "stacks/arch/stopped_thread.h"
#include "stacks/target/scope.h"

/* A thread on a CPU stops well within this. Waiting for it keeps the others from queueing, held. */
#define STOP_PATIENCE (200 * MICROSECOND)

struct ptrace_collector {
	struct collector base;
	struct capture *capture;
	struct discovery discovery;
	struct poller *poller;
	struct stopper *stopper;
	struct rounds *rounds;
	uint64_t longest_hold;
	bool was_refused;
};

static struct collector *ptrace_open(const struct sampling_options *options, uint32_t frequency,
				     GError **error)
{
	if (options->kernel_events) {
		collector_set_error(error,
				    "it sees no counters, system calls, tracepoints or probes.\n"
				    "Leave out --collector ptrace, or those events.");
		return NULL;
	}
	for (unsigned i = 0; i < options->scope.pid_count; i++) {
		pid_t pid = options->scope.pids[i];
		g_autofree char *tracer = scope_describe_tracer(pid);
		if (tracer) {
			collector_set_error(
				error,
				"%s, and a process can have one tracer only.\n"
				"Detach that debugger, or run with sudo and --collector bpf.",
				tracer);
			return NULL;
		}
		if (!stopper_check(pid, error))
			return NULL;
	}
	return poller_check(error) ? g_malloc0(sizeof(struct ptrace_collector)) : NULL;
}

static bool follow_thread(void *data, struct thread *thread, const struct task_status *status)
{
	struct ptrace_collector *collector = data;
	/* That stop is profd's doing, and no state of the target's. */
	if (status->state == 't' && stopper_collect(collector->stopper, thread))
		return false;
	return discovery_follow(&collector->discovery, thread, status);
}

/* Between its poll and its stop. The next poll follows that. */
static bool has_made_exec(const struct thread *thread)
{
	struct task_status status;
	return procfs_status(thread->process->pid, thread->tid, &status) && status.program_mark &&
	       status.program_mark != thread->process->program_mark;
}

static void take_stopped(void *data, struct thread *thread, const struct registers *registers)
{
	struct ptrace_collector *collector = data;
	if (has_made_exec(thread))
		return;
	/* For the labels that the thread set just before. */
	capture_drain(collector->capture);
	struct sample sample = sample_of(thread, clock_now());
	sample.weight = SECOND / collector->base.frequency;
	sample.registers = *registers;
	/* Read now, they are those under this very stack, however often libraries change places. */
	process_read_mappings(thread->process);
	remap_watch_check_files(collector->capture->remaps, thread->process);
	still_thread_unwind(collector->capture, &sample);
	/* A thread that is killed while held takes its memory along. Its time still counts. */
	if (sample.stack->end == WALK_REACHED_ROOT ||
	    stopped_thread_read(thread->tid, &(struct registers){ 0 }))
		capture_take_running(collector->capture, &sample);
	stack_unref(sample.stack);
	collector->longest_hold = MAX(collector->longest_hold, clock_now() - sample.time);
}

static void stop_running(void *data, struct thread *thread)
{
	struct ptrace_collector *collector = data;
	pid_t pid = thread->process->pid;
	if (pid == getpid() || stopper_stop(collector->stopper, thread, STOP_PATIENCE) != EPERM)
		return;
	/* A thread that is exiting is refused too. */
	struct task_status status;
	if (!procfs_status(pid, thread->tid, &status) || !status.program_mark)
		return;
	/* The thread may only have been waiting for a CPU. */
	cpu_total_lose_at_most(collector->capture->total, "thread could not be traced", 1);
	g_autofree char *tracer = collector->was_refused ? NULL : scope_describe_tracer(pid);
	if (tracer)
		capture_note(collector->capture,
			     "%s, so its running threads cannot be sampled.\nDetach that debugger.",
			     tracer);
	collector->was_refused = true;
}

static uint64_t run_round(void *data)
{
	struct ptrace_collector *collector = data;
	discovery_find_changes(&collector->discovery, collector->poller);
	poller_poll_changes(collector->poller);
	uint64_t held = collector->longest_hold;
	collector->longest_hold = 0;
	return held;
}

static void ptrace_start(struct collector *base, struct capture *capture)
{
	struct ptrace_collector *collector = (struct ptrace_collector *)base;
	const struct scope *scope = &capture->options->scope;
	collector->capture = collector->discovery.capture = capture;
	if (scope->kind == SCOPE_PROCESSES)
		collector->discovery.orphans = orphans_new(capture);
	process_table_read_scope(capture->processes);
	capture_check_total(capture,
			    (struct cpu_total_options){
				    WEIGHED_BY_CLOCKS, base->frequency,
				    .cause = "in short processes, or threads never seen running" });
	capture->accounting = time_accounting_new(cpu_total_sink(capture->total),
						  capture->options->mode == SAMPLE_CPU_TIME
							  ? ACCOUNT_CPU_TIME
							  : ACCOUNT_WALL_TIME_WITHOUT_RUNNABLE);
	collector->poller = poller_new(
		capture, &(struct poller_hooks){ follow_thread, stop_running, collector });
	collector->stopper =
		stopper_new(scope->starts_at_exec ? scope->pids[0] : 0, take_stopped, collector);
	collector->rounds = rounds_start(capture, base->frequency, run_round, collector);
}

static void stop_rounds(struct ptrace_collector *collector)
{
	g_clear_pointer(&collector->stopper, stopper_free);
	discovery_clear(&collector->discovery);
	g_clear_pointer(&collector->poller, poller_free);
	g_clear_pointer(&collector->rounds, rounds_free);
}

static void ptrace_stop(struct collector *base)
{
	struct ptrace_collector *collector = (struct ptrace_collector *)base;
	cpu_total_stop(collector->capture->total);
	stop_rounds(collector);
	capture_drain(collector->capture);
}

static void ptrace_free(struct collector *base)
{
	stop_rounds((struct ptrace_collector *)base);
	g_free(base);
}

const struct collector_type ptrace_collector_type = {
	.name = "ptrace",
	.default_cpu_frequency = 99,
	.open = ptrace_open,
	.start = ptrace_start,
	.stop = ptrace_stop,
	.free = ptrace_free,
};
