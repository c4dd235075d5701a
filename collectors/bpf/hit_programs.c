/* Loads only the types of program that the events need. Events of one type share theirs. */
#include "collectors/bpf/hit_programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/failure.h"
#include "collectors/bpf/call_traits.h"
#include "collectors/bpf/probe_reach.h"
#include "collectors/events/event_rate.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/perf_event.h"
#include "collectors/perf/timer_period.h"
#include "stacks/target/procfs.h"

/* On each CPU, for the counters whose period the kernel sets. */
#define COUNTER_FREQUENCY 1000
/* Each takes a descriptor. With more threads, the program has to find what the kernel skips. */
#define MOST_CHECKED_THREADS 256

_Static_assert(CALL_NUMBERS == SYSTEM_CALL_LIMIT, "each call that -e can name has a row");

static const struct {
	enum sampler_program plain, with_engines;
	enum sampler_map successor;
} triggers[] = {
	[BY_COUNTER] = { ON_COUNTER_PROGRAM, ON_COUNTER_ENGINE_PROGRAM, NEXT_COUNTER_MAP },
	[BY_TRACEPOINT] = { ON_TRACEPOINT_PROGRAM, ON_TRACEPOINT_ENGINE_PROGRAM,
			    NEXT_TRACEPOINT_MAP },
	[BY_PROBE] = { ON_PROBE_PROGRAM, ON_PROBE_ENGINE_PROGRAM, NEXT_PROBE_MAP },
	[BY_CALL] = { ON_CALL_PROGRAM, ON_CALL_ENGINE_PROGRAM, NEXT_CALL_MAP },
};

static enum hit_trigger trigger_of(const struct kernel_event *event)
{
	if (kernel_event_is_probe(event))
		return BY_PROBE;
	if (event->kind == KERNEL_EVENT_SYSTEM_CALL)
		return BY_CALL;
	return event->kind == KERNEL_EVENT_TRACEPOINT ? BY_TRACEPOINT : BY_COUNTER;
}

static bool needs(const struct hit_programs *hits, enum hit_trigger trigger)
{
	for (unsigned i = 0; i < hits->events->count; i++)
		if (trigger_of(&hits->events->each[i]) == trigger)
			return true;
	return false;
}

GArray *links_new(void)
{
	GArray *links = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(links, (GDestroyNotify)descriptor_close);
	return links;
}

static void choose_reach(struct hit_programs *hits)
{
	for (unsigned i = 0; i < hits->events->count; i++) {
		const struct kernel_event *event = &hits->events->each[i];
		if (!kernel_event_is_probe(event))
			continue;
		hits->settings.has_probes = true;
		hits->settings.wakes_at_forks |=
			!probe_reach_choose(event, hits->scope, hits->is_everywhere[i]);
	}
}

struct hit_programs *hit_programs_new(const struct sampling_options *options, struct loader *loader)
{
	struct hit_programs *hits = g_new0(struct hit_programs, 1);
	hits->events = options->kernel_events;
	hits->scope = &options->scope;
	for (enum hit_trigger trigger = 0; trigger < HIT_TRIGGERS; trigger++)
		hits->programs.each[trigger] = hits->successors[trigger] = -1;
	hits->call_hooks[0] = hits->call_hooks[1] = hits->blocked_calls_program = -1;
	hits->links = links_new();
	hits->everywhere_links = links_new();
	hits->counter_links = cpu_events_new();

	uint32_t *sizes = loader->max_entries, cpu_count = libbpf_num_possible_cpus();
	hits->settings = (struct hit_settings){
		.interval = SECOND / EVENT_SAMPLES_A_SECOND,
		.burst = SECOND / EVENT_SAMPLES_A_SECOND * EVENT_SAMPLES_IN_A_BURST,
		.tally_count = hits->events->count,
		.first_walker = options->mode == SAMPLE_NOTHING ? 0 : sizes[WALKERS_MAP],
		.cpu_count = cpu_count,
		.command_pid = options->scope.starts_at_exec ? options->scope.pids[0] : 0,
	};
	call_traits_fill(&hits->settings, hits->events);
	choose_reach(hits);
	loader->settings.hits = hits->settings;
	sizes[WALKERS_MAP] = sizes[MANAGED_WALKERS_MAP] = sizes[ENGINE_WALKERS_MAP] =
		hits->settings.first_walker + cpu_count + SPARE_HIT_WALKERS;
	sizes[HIT_WALKERS_MAP] = cpu_count + SPARE_HIT_WALKERS + 1;
	sizes[HIT_TALLIES_MAP] = cpu_count * hits->settings.tally_count;
	sizes[LAST_COUNTS_MAP] = hits->events->count;
	return hits;
}

bool hit_programs_load(const struct hit_programs *hits, struct loader *loader, bool with_engines,
		       struct stack_programs *loaded)
{
	bool has_all = true;
	for (enum hit_trigger trigger = 0; trigger < HIT_TRIGGERS; trigger++) {
		loaded->each[trigger] = -1;
		if (!has_all || !needs(hits, trigger) ||
		    (!with_engines && hits->programs.each[trigger] >= 0))
			continue;
		loaded->each[trigger] =
			loader_load(loader, with_engines ? triggers[trigger].with_engines
							 : triggers[trigger].plain);
		has_all = loaded->each[trigger] >= 0;
	}
	return has_all;
}

static bool put_successor(const struct hit_programs *hits, enum hit_trigger trigger, int program)
{
	return !bpf_map_update_elem(hits->successors[trigger], &(uint32_t){ 0 }, &program, BPF_ANY);
}

void hit_programs_use(struct hit_programs *hits, struct loader *loader,
		      struct stack_programs *loaded)
{
	for (enum hit_trigger trigger = 0; trigger < HIT_TRIGGERS; trigger++) {
		auto_close int program = g_steal_fd(&loaded->each[trigger]);
		if (program >= 0 && hits->programs.each[trigger] >= 0) {
			put_successor(hits, trigger, program);
		} else if (program >= 0) {
			hits->programs.each[trigger] = g_steal_fd(&program);
			hits->successors[trigger] =
				loader_copy_map(loader, triggers[trigger].successor);
		}
	}
}

/* Has the event run its program, and enables it. The link then keeps both; or -1 with errno set. */
static int link_event(const struct hit_programs *hits, int event, union hit_cookie cookie)
{
	if (event < 0)
		return -1;
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie.word);
	enum hit_trigger trigger = trigger_of(&hits->events->each[cookie.event]);
	int link = bpf_link_create(hits->programs.each[trigger], event, BPF_PERF_EVENT, &options);
	if (link >= 0 && trigger == BY_COUNTER)
		ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
	return MAX(link, -1);
}

/* A tracepoint's or a probe's program runs on every CPU, though the event is on one and disabled.
 */
static int link_site(const struct hit_programs *hits, union hit_cookie cookie, unsigned site,
		     int task, GArray *links, GError **error)
{
	const struct perf_event_attr attr = { .size = sizeof(attr), .disabled = 1 };
	auto_close int event =
		kernel_event_open(&hits->events->each[cookie.event], site, &attr, task,
				  task == EVERY_TASK ? sched_getcpu() : -1, 0, error);
	int link = link_event(hits, event, cookie);
	if (link < 0)
		return errno;
	g_array_append_val(links, link);
	return 0;
}

int hit_programs_plant(const struct hit_programs *hits, pid_t pid, pid_t tid, bool is_replacement,
		       GArray *links)
{
	int failure = 0;
	for (unsigned i = 0; i < hits->events->count; i++) {
		const struct kernel_event *event = &hits->events->each[i];
		union hit_cookie cookie = { .event = i,
					    .is_replacement = is_replacement,
					    .pid = pid };
		for (guint site = 0; kernel_event_is_probe(event) && site < event->sites->len;
		     site++)
			if (!failure && hits->is_everywhere[i][site] == is_replacement)
				failure = link_site(hits, cookie, site, tid, links, NULL);
	}
	return failure;
}

void hit_programs_use_replacements(const struct hit_programs *hits)
{
	struct hit_state *state = (struct hit_state *)hits->state.words;
	__atomic_store_n(&state->has_replacements, true, __ATOMIC_SEQ_CST);
	g_array_set_size(hits->everywhere_links, 0);
}

static int link_counter(struct hit_programs *hits, unsigned index, int cpu, GError **error)
{
	const struct kernel_event *counter = &hits->events->each[index];
	struct perf_event_attr attr = { .size = sizeof(attr),
					.disabled = 1,
					.sample_period = 1,
					.read_format = COUNTER_READ_FORMAT };
	if (!counter_sees_all(counter)) {
		attr.freq = 1;
		attr.sample_freq = SECOND / timer_period_pick(COUNTER_FREQUENCY);
		attr.exclude_idle = counter->counts_time;
	}
	auto_close int event = kernel_event_open(counter, 0, &attr, EVERY_TASK, cpu, 0, error);
	union hit_cookie cookie = { .event = index, .finds_gaps = !hits->counters[index] };
	struct cpu_event link = { link_event(hits, event, cookie), cpu };
	if (link.descriptor < 0)
		return errno;
	g_array_append_val(hits->counter_links, link);
	if (hits->counters[index] && hits->scope->kind != SCOPE_PROCESSES)
		g_array_append_vals(hits->counters[index],
				    &(struct cpu_event){ g_steal_fd(&event), cpu }, 1);
	return 0;
}

int hit_programs_cover_cpu(struct hit_programs *hits, int cpu)
{
	cpu_events_drop(hits->counter_links, cpu);
	int failure = 0;
	for (unsigned i = 0; !failure && i < hits->events->count; i++)
		if (trigger_of(&hits->events->each[i]) == BY_COUNTER)
			failure = link_counter(hits, i, cpu, NULL);
	return failure;
}

static GArray *list_threads(const struct scope *scope)
{
	g_autoptr(GArray) pids = scope_list_processes(scope);
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (guint i = 0; i < pids->len; i++) {
		g_autoptr(GArray) own = procfs_list_threads(g_array_index(pids, pid_t, i));
		g_array_append_vals(tids, own->data, own->len);
	}
	return tids;
}

/* Whether counters of the threads' own are to tell exactly what the kernel has skipped. */
static bool checks_threads(const struct scope *scope)
{
	if (scope->kind != SCOPE_PROCESSES || scope->is_for_owner)
		return false;
	g_autoptr(GArray) tids = list_threads(scope);
	return tids->len <= MOST_CHECKED_THREADS;
}

/* A CPU's counter has the work of strangers too, so each thread gets one that only counts. */
static int count_threads(struct hit_programs *hits, unsigned index, GError **error)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.disabled = 1,
					.inherit = 1,
					.enable_on_exec = hits->scope->starts_at_exec,
					.read_format = COUNTER_READ_FORMAT };
	/* All are listed first, lest one that has inherited a counter get a second. */
	g_autoptr(GArray) tids = list_threads(hits->scope);
	for (guint i = 0; i < tids->len; i++) {
		int counter = kernel_event_open(&hits->events->each[index], 0, &attr,
						g_array_index(tids, pid_t, i), -1, 0, error);
		if (counter < 0 && errno != ESRCH)
			return errno;
		g_clear_error(error);
		if (counter >= 0)
			g_array_append_vals(hits->counters[index],
					    &(struct cpu_event){ counter, -1 }, 1);
	}
	return 0;
}

static int attach_counter(struct hit_programs *hits, unsigned index, GError **error)
{
	const struct kernel_event *counter = &hits->events->each[index];
	if (!counter_sees_all(counter) && hits->scope->is_for_owner) {
		collector_set_error(error,
				    "the service does not sample %s: on a CPU it also counts other "
				    "users' work.\nRun with sudo, or record without the service.",
				    counter->name);
		return EPERM;
	}
	if (!counter_sees_all(counter) || checks_threads(hits->scope))
		hits->counters[index] = cpu_events_new();
	g_autoptr(GArray) cpus = cpus_online();
	int failure = 0;
	for (guint i = 0; !failure && i < cpus->len; i++)
		failure = link_counter(hits, index, g_array_index(cpus, int, i), error);
	if (!failure && hits->counters[index] && hits->scope->kind == SCOPE_PROCESSES)
		failure = count_threads(hits, index, error);
	return failure;
}

static int attach_event(struct hit_programs *hits, unsigned index, GError **error)
{
	const struct kernel_event *event = &hits->events->each[index];
	union hit_cookie cookie = { .event = index };
	if (trigger_of(event) == BY_COUNTER)
		return attach_counter(hits, index, error);
	if (trigger_of(event) == BY_TRACEPOINT)
		return link_site(hits, cookie, 0, EVERY_TASK, hits->links, error);
	int failure = 0;
	for (guint site = 0; trigger_of(event) == BY_PROBE && site < event->sites->len; site++)
		if (!failure && hits->is_everywhere[index][site])
			failure = link_site(hits, cookie, site, EVERY_TASK, hits->everywhere_links,
					    error);
	return failure;
}

static gboolean hook_calls(struct hit_programs *hits, struct loader *loader, GError **error)
{
	/* The exit comes first, so that no call seems to go on. */
	static const enum sampler_program hooks[] = { ON_CALL_EXIT_PROGRAM, ON_CALL_ENTRY_PROGRAM };
	for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++) {
		if (!loader_need(loader, hooks[i], &hits->call_hooks[i], error))
			return FALSE;
		int link = bpf_raw_tracepoint_open(
			strchr(linked_programs[hooks[i]].section, '/') + 1, hits->call_hooks[i]);
		if (link < 0)
			return loader_refuse("follow system calls", error);
		g_array_append_val(hits->links, link);
	}
	hits->successors[BY_CALL] = loader_copy_map(loader, NEXT_CALL_MAP);
	if (!put_successor(hits, BY_CALL, hits->programs.each[BY_CALL]))
		return loader_refuse("follow system calls", error);
	return loader_need(loader, LIST_BLOCKED_PROGRAM, &hits->blocked_calls_program, error);
}

gboolean hit_programs_attach(struct hit_programs *hits, struct loader *loader, GError **error)
{
	if ((needs(hits, BY_CALL) && !hook_calls(hits, loader, error)) ||
	    !loader_share(loader, HIT_TALLIES_MAP, &hits->tallies, error) ||
	    !loader_share(loader, HIT_STATE_MAP, &hits->state, error))
		return FALSE;
	for (unsigned i = 0; i < hits->events->count; i++) {
		g_autoptr(GError) cause = NULL;
		int failure = attach_event(hits, i, &cause);
		if (!failure)
			continue;
		if (!cause)
			return collector_fail(error,
					      "the kernel runs no BPF program for %s: %s.\n"
					      "Use --collector perf.",
					      hits->events->each[i].name, g_strerror(failure));
		g_propagate_error(error, g_steal_pointer(&cause));
		return FALSE;
	}
	return TRUE;
}

uint64_t hit_programs_skipped(const struct hit_programs *hits)
{
	const int programs[] = { hits->programs.each[BY_TRACEPOINT], hits->call_hooks[0],
				 hits->call_hooks[1] };
	uint64_t skipped = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
		struct bpf_prog_info info = { 0 };
		if (programs[i] >= 0)
			bpf_obj_get_info_by_fd(programs[i], &info, &(uint32_t){ sizeof(info) });
		skipped += info.recursion_misses;
	}
	return skipped;
}

void hit_programs_give_up_control(struct hit_programs *hits)
{
	g_array_set_size(hits->links, 0);
	g_array_set_size(hits->everywhere_links, 0);
	g_array_set_size(hits->counter_links, 0);
	for (enum hit_trigger trigger = 0; trigger < HIT_TRIGGERS; trigger++) {
		descriptor_close(&hits->programs.each[trigger]);
		descriptor_close(&hits->successors[trigger]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(hits->call_hooks); i++)
		descriptor_close(&hits->call_hooks[i]);
}

void hit_programs_free(struct hit_programs *hits)
{
	hit_programs_give_up_control(hits);
	g_array_unref(hits->links);
	g_array_unref(hits->everywhere_links);
	g_array_unref(hits->counter_links);
	for (unsigned i = 0; i < hits->events->count; i++)
		g_clear_pointer(&hits->counters[i], g_array_unref);
	descriptor_close(&hits->blocked_calls_program);
	shared_words_unmap(&hits->tallies);
	shared_words_unmap(&hits->state);
	g_free(hits);
}
