/* Reads the processes that have run, within a share of a CPU, and pays each group its time. */
#include "collectors/task_sampler.h"

#include "base/clock.h"
#include "stacks/task_set.h"

/* The readings may take one part in so many of a CPU, and save up this much. */
#define SHARE_OF_TIME 4
#define MOST_CREDIT ((int64_t)(500 * MILLISECOND))
/* Of CPU time, for the stacks of one round. Those that it does not reach wait for the next. */
#define ROUND_BUDGET (50 * MILLISECOND)
/* For each process that comes after that. */
#define LEAST_BUDGET MILLISECOND
/* A process is searched for a runtime less and less often, since most never get one. */
#define LONGEST_SEARCH_INTERVAL SECOND
#define SEARCH_BACKOFF 4

struct moment {
	uint64_t time, round;
};

struct watched_process {
	struct process *process;
	/* Of struct task_set. */
	GPtrArray *sets;
	uint64_t first_time, search_time;
	/* What it had used when it was last read; 0 if that must be done in any case. */
	uint64_t cpu_time;
};

struct task_sampler {
	struct capture *capture;
	struct process_watcher watcher;
	/* Of struct watched_process, by process. */
	GHashTable *processes;
	struct moment now, before;
	int64_t credit;
	uint64_t deadline;
	bool has_noted_pauses;
};

static void watched_free(void *data)
{
	struct watched_process *watched = data;
	g_ptr_array_unref(watched->sets);
	process_unref(watched->process);
	g_free(watched);
}

static void pay(const struct task_sampler *sampler, const struct task_set *set,
		struct task_group *group, struct moment until)
{
	if (group->counted_members && until.time > group->counted_time) {
		struct sample sample = sample_of(set->holder, until.time);
		sample.task_count = group->counted_members;
		sample.weight = (until.time - group->counted_time) * group->counted_members;
		sample.count = MAX(until.round - group->counted_round, 1);
		sample.state = group->is_runnable ? THREAD_RUNNABLE : THREAD_SLEEPING;
		sample.stack = group->stack;
		sample.system_call = group->reason;
		sampler->capture->sink->take_sample(sampler->capture->sink, &sample);
	}
	group->counted_time = until.time;
	group->counted_round = until.round;
}

static void settle_process(const struct task_sampler *sampler, struct watched_process *watched)
{
	for (guint i = 0; i < watched->sets->len; i++) {
		const struct task_set *set = watched->sets->pdata[i];
		GHashTableIter each;
		g_hash_table_iter_init(&each, set->scene.groups);
		for (struct task_group *group;
		     g_hash_table_iter_next(&each, (void **)&group, NULL);)
			if (group->members)
				pay(sampler, set, group, sampler->now);
			else
				g_hash_table_iter_remove(&each);
	}
}

static void on_found(void *data, struct process *process)
{
	struct watched_process *watched = g_new(struct watched_process, 1);
	*watched = (struct watched_process){ process_ref(process), .sets = task_sets_new() };
	g_hash_table_insert(((struct task_sampler *)data)->processes, process, watched);
}

static void on_forgotten(void *data, struct process *process)
{
	struct task_sampler *sampler = data;
	struct watched_process *watched = g_hash_table_lookup(sampler->processes, process);
	if (watched)
		settle_process(sampler, watched);
	g_hash_table_remove(sampler->processes, process);
}

struct task_sampler *task_sampler_new(struct capture *capture)
{
	struct task_sampler *sampler = g_new(struct task_sampler, 1);
	*sampler = (struct task_sampler){
		.capture = capture,
		.watcher = { on_found, on_forgotten, sampler },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, watched_free),
		.now.time = capture->start_time,
		.credit = MOST_CREDIT,
	};
	process_table_watch(capture->processes, &sampler->watcher);
	return sampler;
}

void task_sampler_free(struct task_sampler *sampler)
{
	g_hash_table_remove_all(sampler->processes);
	process_table_unwatch(sampler->capture->processes, &sampler->watcher);
	g_hash_table_unref(sampler->processes);
	g_free(sampler);
}

static void search(struct task_sampler *sampler, struct watched_process *watched)
{
	uint64_t now = sampler->now.time;
	if (now < watched->search_time)
		return;
	watched->first_time = watched->first_time ?: now;
	watched->search_time =
		now + MIN((now - watched->first_time) / SEARCH_BACKOFF, LONGEST_SEARCH_INTERVAL);
	guint known = watched->sets->len;
	task_sets_find(watched->sets, &sampler->capture->stacks, watched->process);
	if (watched->sets->len > known)
		watched->cpu_time = 0;
}

/* No task changes while no thread runs. */
static bool has_run(struct watched_process *watched)
{
	uint64_t earlier = watched->cpu_time;
	watched->cpu_time = clock_cpu_time_of(watched->process->pid);
	return !earlier || watched->cpu_time != earlier;
}

static void read_set(struct task_sampler *sampler, struct task_set *set)
{
	bool is_late = clock_read(CLOCK_THREAD_CPUTIME_ID) > sampler->deadline;
	task_set_read(set, is_late ? LEAST_BUDGET : ROUND_BUDGET);
	GHashTableIter each;
	g_hash_table_iter_init(&each, set->scene.groups);
	for (struct task_group *group; g_hash_table_iter_next(&each, (void **)&group, NULL);) {
		if (group->members == group->counted_members)
			continue;
		pay(sampler, set, group, sampler->before);
		group->counted_members = group->members;
	}
}

static gboolean drop_if_ended(void *process, void *watched, void *sampler)
{
	if (((struct process *)process)->has_ended)
		settle_process(sampler, watched);
	return ((struct process *)process)->has_ended;
}

static void read_process(void *key, void *data, void *sampler)
{
	struct watched_process *watched = data;
	if (watched->process->is_stranger || watched->process->is_before_command)
		return;
	search(sampler, watched);
	if (!watched->sets->len)
		return;
	bool may_have_changed = has_run(watched);
	for (guint i = 0; i < watched->sets->len; i++) {
		struct task_set *set = watched->sets->pdata[i];
		if (may_have_changed || set->scene.is_late)
			read_set(sampler, set);
	}
}

void task_sampler_poll(struct task_sampler *sampler, uint64_t time)
{
	g_hash_table_foreach_remove(sampler->processes, drop_if_ended, sampler);
	sampler->before = sampler->now;
	sampler->now = (struct moment){ time, sampler->before.round + 1 };
	int64_t earned = (int64_t)(time - sampler->before.time) / SHARE_OF_TIME;
	sampler->credit = MIN(sampler->credit + earned, MOST_CREDIT);
	if (sampler->credit > 0) {
		uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
		sampler->deadline = start + ROUND_BUDGET;
		g_hash_table_foreach(sampler->processes, read_process, sampler);
		sampler->credit -= (int64_t)(clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
	} else if (!sampler->has_noted_pauses) {
		sampler->has_noted_pauses = true;
		capture_note(
			sampler->capture,
			"profd reads tasks less often than threads, to keep that work within a "
			"quarter of a CPU.\nWeights stay true.");
	}
}

void task_sampler_settle(struct task_sampler *sampler, uint64_t time)
{
	g_hash_table_foreach_remove(sampler->processes, drop_if_ended, sampler);
	sampler->now.time = MAX(sampler->now.time, time);
	GHashTableIter each;
	g_hash_table_iter_init(&each, sampler->processes);
	for (void *watched; g_hash_table_iter_next(&each, NULL, &watched);)
		settle_process(sampler, watched);
}
