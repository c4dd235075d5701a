/* Finds new threads in the process table. */
#include "collectors/perf/probe_threads.h"

#include <errno.h>

#include "base/failure.h"
#include "collectors/perf/copied_stack.h"

/* The kernel takes some 15 ms to close each. */
#define MOST_OPEN_PROBES 1024
#define THREADS_WITH_LARGE_RINGS 4
#define LARGE_RING ((size_t)32 << 20)
#define SMALL_RING ((size_t)2 << 20)

struct probed_thread {
	pid_t tid;
	/* NULL until the process table knows it. */
	struct thread *thread;
	/* Both NULL where it could not be probed. */
	struct ring_pair rings;
	bool has_exited;
};

struct probe_threads {
	struct event_source *sources;
	unsigned source_count;
	struct event_sampler *sampler;
	struct capture *capture;
	/* Of struct probed_thread, by tid. */
	GHashTable *known;
	unsigned probes_of_a_thread, probed_count, late_count, missed_count;
};

GArray *scope_list_threads(const struct scope *scope)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(pid_t));
	g_autoptr(GArray) pids = scope_list_processes(scope);
	for (guint i = 0; i < pids->len; i++) {
		g_autoptr(GArray) tids = procfs_list_threads(g_array_index(pids, pid_t, i));
		if (g_array_index(pids, pid_t, i) != getpid())
			g_array_append_vals(all, tids->data, tids->len);
	}
	return all;
}

static void close_thread(struct probe_threads *threads, struct probed_thread *probed)
{
	for (unsigned i = 0; i < threads->source_count; i++)
		if (kernel_event_is_probe(&threads->sources[i].event))
			event_source_drop(&threads->sources[i], probed->tid, EVERY_CPU);
	threads->probed_count -= probed->rings.fine != NULL;
	ring_pair_clear(&probed->rings);
}

static void probed_free(void *data)
{
	struct probed_thread *probed = data;
	ring_pair_clear(&probed->rings);
	g_clear_pointer(&probed->thread, thread_unref);
	g_free(probed);
}

void probe_threads_free(struct probe_threads *threads)
{
	g_hash_table_unref(threads->known);
	g_free(threads);
}

static int open_probes(struct probe_threads *threads, struct probed_thread *probed,
		       struct event_target target, GError **error)
{
	if ((threads->probed_count + 1) * threads->probes_of_a_thread > MOST_OPEN_PROBES) {
		collector_set_error(error,
				    "it plants a probe for each thread and site, and these are "
				    "too many.\nUse --collector bpf.");
		return EMFILE;
	}
	size_t size = threads->probed_count < THREADS_WITH_LARGE_RINGS ? LARGE_RING : SMALL_RING;
	struct ring_pair *rings = &probed->rings;
	*rings = (struct ring_pair){ perf_rings_open_on_thread(size, probed->tid, error),
				     .copy_size = LARGEST_STACK_COPY, .sampler = threads->sampler };
	if (!rings->fine)
		return errno;
	threads->probed_count++;
	rings->coarse = perf_rings_open_on_thread(MAX(size / 4, SMALL_RING), probed->tid, error);
	if (!rings->coarse)
		return errno;
	g_autoptr(GArray) cpus = perf_rings_cpus(rings->fine);
	target.cpus = cpus;
	int failure = 0;
	for (unsigned i = 0; i < threads->source_count && !failure; i++)
		if (kernel_event_is_probe(&threads->sources[i].event))
			failure = event_source_add(&threads->sources[i], &target, rings, error);
	return failure;
}

static int add_thread(struct probe_threads *threads, struct event_target target, GError **error)
{
	struct probed_thread *probed = g_new0(struct probed_thread, 1);
	probed->tid = target.task;
	g_hash_table_insert(threads->known, GINT_TO_POINTER(target.task), probed);
	int failure = open_probes(threads, probed, target, error);
	if (failure)
		close_thread(threads, probed);
	else if (threads->capture)
		ring_pair_start(&probed->rings, threads->capture);
	return failure;
}

struct probe_threads *probe_threads_open(struct event_source *sources, unsigned count,
					 const struct scope *scope, struct event_sampler *sampler,
					 GError **error)
{
	struct probe_threads *threads = g_new(struct probe_threads, 1);
	*threads = (struct probe_threads){
		.sources = sources,
		.source_count = count,
		.sampler = sampler,
		.known = g_hash_table_new_full(NULL, NULL, NULL, probed_free),
	};
	for (unsigned i = 0; i < count; i++)
		threads->probes_of_a_thread +=
			sources[i].event.sites->len * sources[i].ladder.count;
	g_autoptr(GArray) tids = scope_list_threads(scope);
	for (guint i = 0; i < tids->len; i++) {
		struct event_target target = {
			.task = g_array_index(tids, pid_t, i),
			.start = scope->starts_at_exec ? START_AT_EXEC : START_LATER,
		};
		g_autoptr(GError) why = NULL;
		int failure = add_thread(threads, target, &why);
		if (failure && failure != ESRCH) {
			g_propagate_error(error, g_steal_pointer(&why));
			probe_threads_free(threads);
			return NULL;
		}
	}
	return threads;
}

void probe_threads_start(struct probe_threads *threads, struct capture *capture)
{
	threads->capture = capture;
	struct probed_thread *probed;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, threads->known);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&probed))
		if (probed->rings.fine)
			ring_pair_start(&probed->rings, capture);
}

static void meet(struct probe_threads *threads, struct thread *thread)
{
	struct probed_thread *probed =
		g_hash_table_lookup(threads->known, GINT_TO_POINTER(thread->tid));
	if (probed && probed->thread == thread)
		return;
	/* A thread keeps its events through an exec, but the next owner of its id has none. */
	if (!probed ||
	    (probed->thread && probed->thread->exit_time && !probed->thread->process->exec_time)) {
		if (probed)
			close_thread(threads, probed);
		struct event_target target = { .task = thread->tid, .start = START_AT_ONCE };
		*(add_thread(threads, target, NULL) ? &threads->missed_count
						    : &threads->late_count) += 1;
		probed = g_hash_table_lookup(threads->known, GINT_TO_POINTER(thread->tid));
	}
	g_clear_pointer(&probed->thread, thread_unref);
	probed->thread = thread_ref(thread);
}

/* Closing holds up the drain, so it waits until the rings are wanted, and takes one at a time. */
static void let_go(struct probe_threads *threads)
{
	bool may_close = threads->probed_count >= THREADS_WITH_LARGE_RINGS;
	struct probed_thread *probed;
	GHashTableIter iterator;
	g_hash_table_iter_init(&iterator, threads->known);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&probed)) {
		const struct thread *thread = probed->thread;
		if (!thread || !thread->exit_time || thread->process->exec_time)
			continue;
		if (may_close && probed->rings.fine && probed->has_exited) {
			close_thread(threads, probed);
			may_close = false;
		}
		probed->has_exited = true;
		const struct process *listed =
			process_table_find(threads->capture->processes, thread->process->pid);
		if (!probed->rings.fine &&
		    !(listed &&
		      g_hash_table_contains(listed->threads, GINT_TO_POINTER(thread->tid))))
			g_hash_table_iter_remove(&iterator);
	}
}

void probe_threads_follow(struct probe_threads *threads)
{
	g_autoptr(GPtrArray) processes = process_table_list(threads->capture->processes);
	for (guint i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];
		struct thread *thread;
		GHashTableIter iterator;
		g_hash_table_iter_init(&iterator, process->threads);
		while (process->pid != getpid() &&
		       g_hash_table_iter_next(&iterator, NULL, (void **)&thread))
			meet(threads, thread);
	}
	let_go(threads);
}

void probe_threads_finish(struct probe_threads *threads)
{
	if (threads->late_count + threads->missed_count)
		capture_note(threads->capture,
			     "probes miss the first hits of a new thread or process: %u got theirs "
			     "some 10 ms or more after their start, and %u got none.\n"
			     "Use --collector bpf, or attach once they run.",
			     threads->late_count, threads->missed_count);
}
