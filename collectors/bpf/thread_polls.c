/* Runs the task iterator at each round, and reads the state out of its records. */
#include "collectors/bpf/thread_polls.h"

#include <unistd.h>

#include "collectors/time_accounting.h"
#include "collectors/wall/rounds.h"
#include "collectors/wall/system_calls.h"

/* Past this many processes, one pass over all of the host's threads is cheaper than one for each.
 */
#define MOST_SEPARATE_VISITS 64
/* A visit to one thread alone costs what a survey saves on this many. */
#define THREADS_FOR_ONE_LONE_VISIT 32
#define FEWEST_THREADS_FOR_SURVEY (4 * THREADS_FOR_ONE_LONE_VISIT)
#define MOST_SURVEYED_THREADS 1024
#define LONGEST_SURVEY_PAUSE 63

enum task_state_bit {
	TASK_INTERRUPTIBLE = 0x1,
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_STOPPED_OR_TRACED = 0xc,
	TASK_PARKED = 0x40,
	TASK_NOLOAD = 0x400,
	TASK_FROZEN = 0x8000,
};

struct visited_process {
	/* Each is -1 before it is needed. */
	int link, survey;
	/* Surveys that do not pay become rarer. */
	unsigned rounds_without_survey, pause;
};

struct visits {
	struct sampler *sampler;
	struct capture *capture;
	struct process_watcher watcher;
	struct rounds *rounds;
	/* Of struct visited_process, by process. */
	GHashTable *processes;
	int link_for_all;
	/* Some waiting thread's stack is missing or outdated though the thread has not run. */
	bool must_see_all;
};

static void visited_process_free(void *data)
{
	struct visited_process *visited = data;
	if (visited->link >= 0)
		close(visited->link);
	if (visited->survey >= 0)
		close(visited->survey);
	g_free(visited);
}

static void add_process(void *data, struct process *process)
{
	struct visited_process *visited = g_new(struct visited_process, 1);
	*visited = (struct visited_process){ .link = -1, .survey = -1 };
	g_hash_table_insert(((struct visits *)data)->processes, process, visited);
}

static void remove_process(void *data, struct process *process)
{
	struct visits *visits = data;
	g_hash_table_remove(visits->processes, process);
	visits->must_see_all |= process->is_in_doubt && !process->has_ended;
}

/* Where few of many threads have changed, visits only those. False if that has not worked. */
static bool visit_by_survey(struct sampler *sampler, const struct process *process,
			    struct visited_process *visited)
{
	pid_t tids[MOST_SURVEYED_THREADS];
	if (visited->survey < 0)
		visited->survey = sampler_open_survey(sampler, process->pid);
	int count = sampler_survey(
		visited->survey, tids,
		MIN(process->live_threads / THREADS_FOR_ONE_LONE_VISIT, G_N_ELEMENTS(tids)));
	for (int i = 0; i < count; i++)
		if (!sampler_visit_thread(sampler, tids[i]))
			return false;
	return count >= 0;
}

static void visit_process(struct sampler *sampler, const struct process *process,
			  struct visited_process *visited)
{
	if (visited->rounds_without_survey) {
		visited->rounds_without_survey--;
	} else if (process->live_threads >= FEWEST_THREADS_FOR_SURVEY) {
		if (visit_by_survey(sampler, process, visited)) {
			visited->pause /= 2;
			return;
		}
		visited->rounds_without_survey = visited->pause;
		visited->pause = MIN(2 * visited->pause + 1, LONGEST_SURVEY_PAUSE);
	}
	if (visited->link < 0)
		visited->link = sampler_open_visits(sampler, process->pid);
	sampler_visit(visited->link);
}

static void visit_each_process(struct visits *visits)
{
	GHashTableIter each;
	g_hash_table_iter_init(&each, visits->processes);
	struct process *process;
	for (void *visited; g_hash_table_iter_next(&each, (void **)&process, &visited);)
		if (!process->has_ended)
			visit_process(visits->sampler, process, visited);
}

static uint64_t run_round(void *data)
{
	struct visits *visits = data;
	struct shared_words marks = visits->sampler->visit_marks;
	if (visits->must_see_all)
		memset(marks.words, 0, marks.count * sizeof(*marks.words));
	visits->must_see_all = false;

	if (visits->capture->options->scope.kind == SCOPE_PROCESSES &&
	    g_hash_table_size(visits->processes) <= MOST_SEPARATE_VISITS)
		visit_each_process(visits);
	else
		sampler_visit(visits->link_for_all);
	capture_drain(visits->capture);
	return 0;
}

struct visits *visits_start(struct sampler *sampler, struct capture *capture, uint32_t frequency)
{
	struct visits *visits = g_new(struct visits, 1);
	*visits = (struct visits){
		.sampler = sampler,
		.capture = capture,
		.watcher = { add_process, remove_process, visits },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, visited_process_free),
		.link_for_all = sampler_open_visits(sampler, 0),
	};
	process_table_watch(capture->processes, &visits->watcher);
	capture->ledger = ledger_new(capture->sink, LEDGER_WALL_TIME);
	visits->rounds = rounds_start(capture, frequency, run_round, visits);
	return visits;
}

void visits_free(struct visits *visits)
{
	rounds_free(visits->rounds);
	process_table_unwatch(visits->capture->processes, &visits->watcher);
	g_hash_table_unref(visits->processes);
	close(visits->link_for_all);
	g_free(visits);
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

void visits_take(struct visits *visits, const struct stack_record *record, struct sample *sample)
{
	const struct record_details *details = record_details(record);
	sample->state = state_of(record);
	if (sample->stack && !(record->flags & RECORD_KERNEL_ONLY))
		sample->system_call = system_call_name((int64_t)details->registers.orig_rax);
	visits->must_see_all |= record->time < sample->thread->process->read_time;
	ledger_visit(visits->capture->ledger, sample,
		     (struct thread_clocks){ details->run_time, details->wait_time });
}
