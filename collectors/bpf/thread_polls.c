/* Runs the task iterator at each round, and reads the state out of its records. */
#include "collectors/bpf/thread_polls.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/descriptor.h"
#include "collectors/bpf/one_shot_timers.h"
#include "collectors/time_accounting.h"
#include "collectors/wall/rounds.h"
#include "collectors/wall/system_calls.h"
#include "collectors/wall/wait_objects.h"

/* Past this many processes, one pass over all of the host's threads is cheaper than one for each.
 */
#define MOST_SEPARATE_POLLS 64
/* A poll of one thread alone costs as much as passing over this many sleepers. */
#define THREADS_FOR_ONE_LONE_POLL 24
#define MOST_LONE_POLLS 1024
/* The same few threads are often busy round after round, and a link costs as much as a poll. */
#define KEPT_LINKS 4
/* The freezer changes a sleeper's state with no wake. */
#define MOST_ROUNDS_OF_LONE_POLLS 255

enum task_state_bit {
	TASK_INTERRUPTIBLE = 0x1,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_STOPPED_OR_TRACED = 0xc,
	TASK_PARKED = 0x40,
	TASK_NOLOAD = 0x400,
	TASK_FROZEN = 0x8000,
};

struct thread_link {
	/* 0 where there is no link. */
	pid_t tid;
	int link;
};

struct polled_process {
	/* -1 before it is needed. */
	int link;
	unsigned rounds_of_lone_polls;
	struct thread_link lone_links[KEPT_LINKS];
	bool has_had_second_poll;
};

struct thread_polls {
	struct sampler *sampler;
	struct capture *capture;
	struct process_watcher watcher;
	struct rounds *rounds;
	struct wait_objects *waits;
	/* NULL for a snapshot, which has no hook on wakes either. */
	struct one_shot_timers *timers;
	/* Of struct polled_process, by process. */
	GHashTable *processes;
	int link_for_all;
	/* That which the links run. */
	int program;
	/* Some waiting thread's stack is missing or outdated though the thread has not run. */
	bool must_see_all;
};

static void close_thread_link(struct thread_link *kept)
{
	if (kept->tid)
		descriptor_close(&kept->link);
	kept->tid = 0;
}

static void close_links(void *process, void *data, void *unused)
{
	struct polled_process *polled = data;
	descriptor_close(&polled->link);
	for (size_t i = 0; i < KEPT_LINKS; i++)
		close_thread_link(&polled->lone_links[i]);
}

static void polled_process_free(void *polled)
{
	close_links(NULL, polled, NULL);
	g_free(polled);
}

static void add_process(void *data, struct process *process)
{
	struct polled_process *polled = g_new(struct polled_process, 1);
	*polled = (struct polled_process){ .link = -1 };
	g_hash_table_insert(((struct thread_polls *)data)->processes, process, polled);
}

static void remove_process(void *data, struct process *process)
{
	struct thread_polls *polls = data;
	g_hash_table_remove(polls->processes, process);
	polls->must_see_all |= process->is_in_doubt && !process->has_ended;
}

/* A link that runs @program on the threads of @pid, on @tid alone, or with neither on all; or -1.
 * Linux 6.1 as first released finds a @tid only if it is a main thread. */
static int open_link(int program, pid_t pid, pid_t tid)
{
	union bpf_iter_link_info whose = { .task = { .tid = tid, .pid = pid } };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &whose,
		    .iter_info_len = sizeof(whose));
	int link = bpf_link_create(program, 0, BPF_TRACE_ITER, &options);
	return MAX(link, -1);
}

/* Their records are in the ring when it returns. False if all are among the sleepers. */
static bool poll_threads(struct thread_polls *polls, int link)
{
	auto_close int iterator = bpf_iter_create(link);
	bool has_found = false;
	uint16_t output[2048];
	for (ssize_t size; (size = read(iterator, output, sizeof(output))) > 0 ||
			   (size < 0 && errno == EAGAIN);) {
		has_found |= size > 0;
		for (ssize_t i = 0; i < size / (ssize_t)sizeof(*output); i++)
			if (output[i])
				one_shot_timers_fire(
					polls->timers, output[i] - 1,
					time_accounting_round_time(polls->capture->accounting));
	}
	return has_found;
}

/* Where nearly all threads are sleepers, polls only the others. False if that has not worked. */
static bool poll_woken_threads(struct thread_polls *polls, const struct process *process,
			       struct polled_process *polled)
{
	const uint64_t *sleepers = polls->sampler->sleepers.words;
	pid_t tids[MOST_LONE_POLLS];
	size_t count = 0,
	       room = MIN(process->live_threads / THREADS_FOR_ONE_LONE_POLL, MOST_LONE_POLLS);
	GHashTableIter each;
	g_hash_table_iter_init(&each, process->threads);
	for (void *key, *thread; g_hash_table_iter_next(&each, &key, &thread);) {
		uint32_t tid = GPOINTER_TO_UINT(key) % HIGHEST_PID;
		if (__atomic_load_n(&sleepers[tid / 64], __ATOMIC_RELAXED) >> tid % 64 & 1 ||
		    ((struct thread *)thread)->exit_time)
			continue;
		if (count == room)
			return false;
		tids[count++] = (pid_t)tid;
	}
	for (size_t i = 0; i < count; i++) {
		struct thread_link *kept = &polled->lone_links[MIN(i, KEPT_LINKS - 1)];
		if (kept->tid != tids[i]) {
			close_thread_link(kept);
			*kept = (struct thread_link){ tids[i],
						      open_link(polls->program, 0, tids[i]) };
		}
		if (!poll_threads(polls, kept->link))
			return false;
	}
	return true;
}

static void poll_process(struct thread_polls *polls, const struct process *process,
			 struct polled_process *polled)
{
	if (polls->timers && !polls->must_see_all && !process->is_in_doubt &&
	    polled->rounds_of_lone_polls++ < MOST_ROUNDS_OF_LONE_POLLS &&
	    poll_woken_threads(polls, process, polled))
		return;
	polled->rounds_of_lone_polls = 0;
	if (polled->link < 0)
		polled->link = open_link(polls->sampler->poll_program, process->pid, 0);
	poll_threads(polls, polled->link);
}

static void poll_each_process(struct thread_polls *polls)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, polls->processes);
	struct process *process;
	for (void *polled; g_hash_table_iter_next(&each, (void **)&process, &polled);)
		if (!process->has_ended)
			poll_process(polls, process, polled);
}

static void follow_program(struct thread_polls *polls)
{
	if (polls->program == polls->sampler->poll_program)
		return;
	polls->program = polls->sampler->poll_program;
	g_hash_table_foreach(polls->processes, close_links, NULL);
	descriptor_close(&polls->link_for_all);
	polls->link_for_all = open_link(polls->program, 0, 0);
}

static uint64_t run_round(void *data)
{
	struct thread_polls *polls = data;
	follow_program(polls);
	struct shared_words marks = polls->sampler->poll_marks;
	if (polls->must_see_all)
		memset(marks.words, 0, marks.count * sizeof(*marks.words));

	struct sink *sink = polls->capture->sink;
	if (polls->timers)
		sink->take_tick(sink, time_accounting_round_time(polls->capture->accounting));
	if (polls->capture->options->scope.kind == SCOPE_PROCESSES &&
	    g_hash_table_size(polls->processes) <= MOST_SEPARATE_POLLS)
		poll_each_process(polls);
	else
		poll_threads(polls, polls->link_for_all);
	polls->must_see_all = false;
	capture_drain(polls->capture);
	wait_objects_tick(polls->waits);
	return 0;
}

struct thread_polls *thread_polls_start(struct sampler *sampler, struct capture *capture,
					uint32_t frequency)
{
	struct thread_polls *polls = g_new(struct thread_polls, 1);
	*polls = (struct thread_polls){
		.sampler = sampler,
		.capture = capture,
		.waits = wait_objects_new(capture->processes),
		.timers = capture->options->is_for_snapshot ? NULL : one_shot_timers_new(sampler),
		.watcher = { add_process, remove_process, polls },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, polled_process_free),
		.link_for_all = -1,
		.program = -1,
	};
	follow_program(polls);
	process_table_watch(capture->processes, &polls->watcher);
	capture->accounting = time_accounting_new(capture->sink, ACCOUNT_WALL_TIME);
	polls->rounds = rounds_start(capture, frequency, run_round, polls);
	return polls;
}

void thread_polls_free(struct thread_polls *polls)
{
	rounds_free(polls->rounds);
	wait_objects_free(polls->waits);
	g_clear_pointer(&polls->timers, one_shot_timers_free);
	process_table_unwatch(polls->capture->processes, &polls->watcher);
	g_hash_table_unref(polls->processes);
	descriptor_close(&polls->link_for_all);
	g_free(polls);
}

void thread_polls_renew_cpu(struct thread_polls *polls, int cpu)
{
	if (polls->timers)
		one_shot_timers_forget(polls->timers, cpu);
}

void thread_polls_see_all(struct thread_polls *polls)
{
	polls->must_see_all = true;
}

static enum thread_state state_of(const struct stack_record *record)
{
	uint32_t bits = record_details(record)->task_state;
	if (record->flags & RECORD_ON_CPU)
		return THREAD_RUNNING;
	if (bits & (TASK_STOPPED_OR_TRACED | TASK_FROZEN))
		return THREAD_STOPPED;
	if (bits & (TASK_INTERRUPTIBLE | TASK_PARKED | TASK_NOLOAD))
		return THREAD_SLEEPING;
	return bits & TASK_UNINTERRUPTIBLE ? THREAD_UNINTERRUPTIBLE : THREAD_RUNNABLE;
}

static void tell_awake(struct sink *sink, struct sample sample, bool was_displaced)
{
	if (was_displaced)
		sample.state = THREAD_RUNNING;
	sink->take_awake(sink, &sample);
}

void thread_polls_take(struct thread_polls *polls, const struct stack_record *record,
		       struct sample *sample)
{
	const struct record_details *details = record_details(record);
	sample->state = state_of(record);
	if (sample->state < THREAD_SLEEPING && polls->timers)
		tell_awake(polls->capture->sink, *sample, details->was_displaced);
	if (sample->stack && !(record->flags & RECORD_KERNEL_ONLY))
		sample->system_call = system_call_name(kernel_system_call(&details->registers));
	polls->must_see_all |= record->time < sample->thread->process->read_time;
	/* The kernel learns from a stack that went past its copies, and may do better next time. */
	struct polled_process *polled =
		sample->stack && sample->stack->end == WALK_UNREADABLE
			? g_hash_table_lookup(polls->processes, sample->thread->process)
			: NULL;
	if (polled && !polled->has_had_second_poll)
		polls->must_see_all = polled->has_had_second_poll = true;
	sample->wait_object =
		wait_objects_find(polls->waits, sample, details->call, &details->descriptor);
	time_accounting_poll(polls->capture->accounting, sample,
			     (struct thread_clocks){ details->run_time, details->wait_time });
}
