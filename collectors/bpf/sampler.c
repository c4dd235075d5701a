/* Loads the BPF programs, attaches them, and marks the targets. */
#include "collectors/bpf/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/version.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/failure.h"
#include "base/quiet_thread.h"
#include "collectors/bpf/hit_programs.h"
#include "collectors/kernel_settings.h"
#include "collectors/perf/cpu_watch.h"
#include "collectors/perf/perf_event.h"
#include "stacks/engine_stack.h"
#include "stacks/runtimes/python/layouts.h"
#include "stacks/target/broker.h"
#include "stacks/target/procfs.h"
#include "stacks/target/scope.h"

#define SMALLEST_RING (16u << 20)
/* A burst of hits comes with copies of the stack, until the host has seen the first. */
#define RING_FOR_EVENTS (64u << 20)
#define LARGEST_RING (128u << 20)
#define RING_FOR_EACH_CPU (1u << 20)
#define RING_FOR_EACH_HERTZ (12u << 10)
/* In nanoseconds: the kernel's shortest. */
#define ONE_SHOT_PERIOD 10000
#define RULE_SLOTS_FOR_PROCESSES (1u << 19)
#define RULE_SLOTS_FOR_HOST (1u << 21)
#define KNOWN_RUNTIMES_FOR_PROCESSES 1024
#define KNOWN_RUNTIMES_FOR_HOST 4096

_Static_assert(DEEPEST_STACK == LARGEST_MAX_DEPTH, "a walker holds the deepest stack");

static gboolean check_kernel(GError **error)
{
	if (!has_capability(CAP_SYS_ADMIN) &&
	    !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return collector_fail(error, "it needs root, or CAP_BPF and CAP_PERFMON.\n"
					     "Run with sudo, or leave --collector at auto.");
	if (kernel_version() < KERNEL_VERSION(6, 1, 0))
		return collector_fail(error, "it needs Linux 6.1 or later.\nUse --collector perf.");
	if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
		return collector_fail(error, "the kernel's BTF is not at /sys/kernel/btf/vmlinux.\n"
					     "Mount sysfs, or use --collector perf.");
	return TRUE;
}

static uint64_t inode_of(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void configure(struct sampler *sampler, struct loader *loader,
		      const struct sampling_options *options, engine_set engines)
{
	static const enum filter_kind filters[] = { [SCOPE_PROCESSES] = FILTER_BY_PID,
						    [SCOPE_CGROUP] = FILTER_BY_CGROUP,
						    [SCOPE_ALL] = FILTER_NOTHING };
	const struct scope *scope = &options->scope;
	uint32_t cpu_count = libbpf_num_possible_cpus();

	/* An engine's first samples all come with copies, while the host opens its large file. */
	uint64_t wanted = MAX((uint64_t)RING_FOR_EACH_CPU * sampler->timers->len,
			      engines ? (uint64_t)RING_FOR_EACH_HERTZ * options->frequency : 0);
	sampler->ring_size = options->kernel_events ? RING_FOR_EVENTS : SMALLEST_RING;
	while (sampler->ring_size < MIN(wanted, LARGEST_RING))
		sampler->ring_size *= 2;
	loader->max_entries[RECORDS_MAP] = sampler->ring_size;
	loader->max_entries[WALKERS_MAP] = cpu_count + (options->mode == SAMPLE_WALL_TIME);
	loader->max_entries[MANAGED_WALKERS_MAP] = loader->max_entries[WALKERS_MAP];
	loader->max_entries[ENGINE_WALKERS_MAP] = loader->max_entries[WALKERS_MAP];
	loader->max_entries[KNOWN_RUNTIMES_MAP] = scope->kind == SCOPE_PROCESSES
							  ? KNOWN_RUNTIMES_FOR_PROCESSES
							  : KNOWN_RUNTIMES_FOR_HOST;
	loader->max_entries[SENT_CODES_MAP] = SENT_CODES;
	loader->max_entries[TARGETS_MAP] = HIGHEST_PID / 64;
	loader->max_entries[SLEEPERS_MAP] = HIGHEST_PID / 64;
	loader->max_entries[POLL_MARKS_MAP] = POLL_MARKS;
	loader->max_entries[RULE_SLOTS_MAP] =
		scope->kind == SCOPE_PROCESSES ? RULE_SLOTS_FOR_PROCESSES : RULE_SLOTS_FOR_HOST;
	loader->settings = (struct sampler_settings){
		.filter = filters[scope->kind],
		.cgroup_id = scope->kind == SCOPE_CGROUP ? inode_of(scope->cgroup) : 0,
		.clock_offset = time_namespace_offsets(getpid()).monotonic,
		.pid_namespace = procfs_pid_namespace(),
		.max_depth = options->max_depth,
		.ring_size = sampler->ring_size,
		.poll_walker = cpu_count,
		.frame_pointers_only = options->frame_pointers_only,
		.keeps_registers = options->keeps_registers,
		.owner = scope->is_for_owner ? scope->owner : NO_OWNER,
		.tells_origins = options->tells_origins,
		.tells_wakes = options->mode == SAMPLE_WALL_TIME && !options->is_for_snapshot,
		.cgroup_hierarchy = options->cgroup_hierarchy,
		.secret = (uint64_t)g_random_int() << 32 | g_random_int(),
		.python.landmarks = { PYTHON_LANDMARK_HASHES },
	};
	memcpy(loader->settings.python.versions, python_versions, sizeof(python_versions));
	if (options->kernel_events)
		sampler->hits = hit_programs_new(options, loader);
}

/* The hook marks what a marked process forks, so a look that finds nothing new has found all. */
static gboolean mark_targets(struct sampler *sampler, struct loader *loader,
			     const struct scope *scope, GError **error)
{
	auto_close int program = -1;
	if (!loader_need(loader, ON_FORK_PROGRAM, &program, error))
		return FALSE;
	sampler->fork_link = bpf_raw_tracepoint_open(NULL, program);
	if (sampler->fork_link < 0)
		return loader_refuse("follow forks", error);
	struct shared_words targets = { 0 };
	if (!loader_share(loader, TARGETS_MAP, &targets, error))
		return FALSE;
	for (bool found_more = true; found_more;) {
		found_more = false;
		g_autoptr(GArray) pids = scope_list_processes(scope);
		for (guint i = 0; i < pids->len; i++) {
			uint32_t pid = g_array_index(pids, pid_t, i) % HIGHEST_PID;
			uint64_t bit = 1ull << pid % 64;
			found_more |= !(
				__atomic_fetch_or(&targets.words[pid / 64], bit, __ATOMIC_SEQ_CST) &
				bit);
		}
	}
	shared_words_unmap(&targets);
	return TRUE;
}

static gboolean hook_wakes(struct sampler *sampler, struct loader *loader, GError **error)
{
	/* Exits come first, so that no interrupt seems to go on. */
	static const enum sampler_program hooks[] = {
		EXIT_HRTIMER_PROGRAM,	 EXIT_HANDLER_PROGRAM,	EXIT_SOFTIRQ_PROGRAM,
		ENTER_HRTIMER_PROGRAM,	 ENTER_HANDLER_PROGRAM, ENTER_SOFTIRQ_PROGRAM,
		ON_LOCAL_PACKET_PROGRAM, ON_WAKING_PROGRAM,
	};
	for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++) {
		const struct linked_program *hook = &linked_programs[hooks[i]];
		auto_close int program = -1;
		if (!loader_need(loader, hooks[i], &program, error))
			return FALSE;
		bool is_typed = hook->type == BPF_PROG_TYPE_TRACING;
		int link = bpf_raw_tracepoint_open(is_typed ? NULL : strchr(hook->section, '/') + 1,
						   program);
		if (link < 0)
			return loader_refuse("follow wake-ups", error);
		g_array_append_val(sampler->wake_links, link);
	}
	return TRUE;
}

static gboolean attach_timers(struct sampler *sampler, GError **error)
{
	for (guint i = 0; i < sampler->timers->len; i++)
		if (ioctl(g_array_index(sampler->timers, struct cpu_event, i).descriptor,
			  PERF_EVENT_IOC_SET_BPF, sampler->timer_program) != 0)
			return loader_refuse("attach its BPF program to the timers", error);
	return TRUE;
}

/* The loading of the programs with the steps of some engines. */
struct engine_load {
	struct loader *loader;
	engine_set engines;
	bool has_timer, has_polls;
	/* May be NULL. */
	struct hit_programs *hits;
	/* -1 for one that the verifier refuses, which leaves its steps to the host. */
	int timer_program, poll_program;
	struct stack_programs hit_programs;
	bool lacks_hit_programs;
	/* For a load on a thread of its own. */
	pthread_t thread;
	atomic_bool is_done;
};

static void *load_engines(void *data)
{
	static const enum sampler_program timers[] = {
		[1u << RUNTIME_HOTSPOT] = ON_TIMER_JAVA_PROGRAM,
		[1u << RUNTIME_V8] = ON_TIMER_V8_PROGRAM,
		[ALL_ENGINES] = ON_TIMER_ENGINE_PROGRAM,
	};
	struct engine_load *load = data;
	load->timer_program =
		load->has_timer ? loader_load(load->loader, timers[load->engines]) : -1;
	load->poll_program =
		load->has_polls ? loader_load(load->loader, ON_POLL_ENGINE_PROGRAM) : -1;
	load->lacks_hit_programs = load->hits && !hit_programs_load(load->hits, load->loader, true,
								    &load->hit_programs);
	load->is_done = true;
	return NULL;
}

/* Takes @descriptor, unless it is -1. */
static void replace(int *kept, int descriptor)
{
	if (descriptor < 0)
		return;
	descriptor_close(kept);
	*kept = descriptor;
}

static void use_engines(struct sampler *sampler, struct engine_load *load)
{
	sampler->engines = load->engines;
	sampler->lacks_engines = (load->has_timer && load->timer_program < 0) ||
				 (load->has_polls && load->poll_program < 0) ||
				 load->lacks_hit_programs;
	if (load->hits)
		hit_programs_use(load->hits, load->loader, &load->hit_programs);
	if (sampler->timer_program < 0)
		sampler->timer_program = g_steal_fd(&load->timer_program);
	else
		bpf_map_update_elem(sampler->successors_descriptor, &(uint32_t){ 0 },
				    &load->timer_program, BPF_ANY);
	descriptor_close(&load->timer_program);
	replace(&sampler->poll_program, load->poll_program);
	replace(&sampler->uploaded_engines_descriptor,
		loader_copy_map(load->loader, UPLOADED_ENGINES_MAP));
}

static gboolean start_timers(struct sampler *sampler, struct loader *loader, GError **error)
{
	return loader_need(loader, ON_TIMER_PROGRAM, &sampler->timer_program, error) &&
	       loader_share(loader, BSS_MAP, &sampler->lost_samples, error) &&
	       attach_timers(sampler, error);
}

static gboolean start_hits(struct hit_programs *hits, struct loader *loader, GError **error)
{
	struct stack_programs loaded;
	gboolean has_all = hit_programs_load(hits, loader, false, &loaded) ||
			   loader_refuse("load its BPF programs", error);
	hit_programs_use(hits, loader, &loaded);
	return has_all && hit_programs_attach(hits, loader, error);
}

static gboolean start_programs(struct sampler *sampler, const struct sampling_options *options,
			       GError **error)
{
	struct loader *loader = sampler->loader = loader_new();
	struct engine_load first = { loader,
				     options->expected_engines | engines_in_scope(&options->scope),
				     .has_timer = options->mode != SAMPLE_NOTHING,
				     .has_polls = options->mode == SAMPLE_WALL_TIME };
	configure(sampler, loader, options, first.engines);
	if (first.engines) {
		first.hits = sampler->hits;
		/* A poll or a hit has all steps or none, and shares its tables with the timer. */
		first.engines = first.has_polls || first.hits ? ALL_ENGINES : first.engines;
		load_engines(&first);
		use_engines(sampler, &first);
	}
	if ((first.has_timer && !start_timers(sampler, loader, error)) ||
	    (sampler->hits && !start_hits(sampler->hits, loader, error)) ||
	    !loader_share(loader, RULE_SLOTS_MAP, &sampler->rule_slots, error) ||
	    !loader_share(loader, SENT_CODES_MAP, &sampler->sent_codes, error))
		return FALSE;
	if (options->mode == SAMPLE_WALL_TIME &&
	    !(loader_need(loader, ON_POLL_PROGRAM, &sampler->poll_program, error) &&
	      loader_share(loader, SLEEPERS_MAP, &sampler->sleepers, error) &&
	      loader_share(loader, POLL_MARKS_MAP, &sampler->poll_marks, error) &&
	      (!loader->settings.tells_wakes || hook_wakes(sampler, loader, error))))
		return FALSE;
	if (options->scope.kind == SCOPE_PROCESSES &&
	    !mark_targets(sampler, loader, &options->scope, error))
		return FALSE;
	sampler->ring_descriptor = loader_copy_map(loader, RECORDS_MAP);
	sampler->uploaded_processes_descriptor = loader_copy_map(loader, UPLOADED_PROCESSES_MAP);
	sampler->runtime_hints_descriptor = loader_copy_map(loader, RUNTIME_HINTS_MAP);
	sampler->successors_descriptor = loader_copy_map(loader, SUCCESSORS_MAP);
	if (sampler->engines == ALL_ENGINES)
		g_clear_pointer(&sampler->loader, loader_free);
	return TRUE;
}

struct sampler *sampler_open(const struct sampling_options *options, GError **error)
{
	if (!check_kernel(error))
		return NULL;
	g_autoptr(sampler) sampler = g_new0(struct sampler, 1);
	sampler->timer_program = sampler->poll_program = -1;
	sampler->fork_link = sampler->ring_descriptor = sampler->uploaded_processes_descriptor = -1;
	sampler->runtime_hints_descriptor = sampler->uploaded_engines_descriptor = -1;
	sampler->successors_descriptor = -1;
	sampler->wake_links = links_new();
	sampler->timers = cpu_events_new();
	struct perf_event_attr attr = perf_timer_attr(SECOND);
	g_autoptr(GArray) cpus = cpus_online();
	int failure = cpu_events_open(sampler->timers, cpus, &attr, EVERY_TASK, 0);
	if (failure) {
		perf_fail(failure, error);
		return NULL;
	}
	return start_programs(sampler, options, error) ? g_steal_pointer(&sampler) : NULL;
}

int sampler_open_timer(const struct sampler *sampler, int cpu, bool is_one_shot)
{
	struct perf_event_attr attr = perf_timer_attr(is_one_shot ? ONE_SHOT_PERIOD : SECOND);
	/* Or it would fire on and on while the CPU idles. */
	attr.exclude_idle = !is_one_shot;
	if (sampler->hits && !is_one_shot && (errno = hit_programs_cover_cpu(sampler->hits, cpu)))
		return -1;
	int timer = cpu_event_open(&attr, EVERY_TASK, cpu, 0);
	if (timer < 0 || sampler->timer_program < 0 ||
	    ioctl(timer, PERF_EVENT_IOC_SET_BPF, sampler->timer_program) == 0)
		return timer;
	int failure = errno;
	close(timer);
	errno = failure;
	return -1;
}

static void end_loading(struct sampler *sampler)
{
	g_autofree struct engine_load *late = g_steal_pointer(&sampler->late_load);
	if (late) {
		pthread_join(late->thread, NULL);
		use_engines(sampler, late);
	}
	g_clear_pointer(&sampler->loader, loader_free);
}

/* The broker does the load below for a worker. */
static void take_engines_from_broker(struct sampler *sampler)
{
	int table = broker_open_by_id(BROKER_ENGINE_TABLE, 0);
	sampler->awaits_broker = table < 0 && errno == EAGAIN;
	replace(&sampler->uploaded_engines_descriptor, table);
	if (table >= 0 && sampler->poll_program >= 0)
		replace(&sampler->poll_program, broker_open_by_id(BROKER_POLL_PROGRAM, 0));
}

void sampler_add_engines(struct sampler *sampler, engine_set engines)
{
	if (sampler->late_load && sampler->late_load->is_done)
		end_loading(sampler);
	if (!(engines & ~sampler->engines))
		return;
	if (sampler->awaits_broker)
		take_engines_from_broker(sampler);
	if (sampler->late_load || !sampler->loader)
		return;
	struct engine_load *late = sampler->late_load = g_new(struct engine_load, 1);
	*late = (struct engine_load){ sampler->loader, ALL_ENGINES,
				      .has_timer = sampler->timer_program >= 0,
				      .has_polls = sampler->poll_program >= 0,
				      .hits = sampler->hits };
	late->thread = quiet_thread_start("bpf-loader", load_engines, late);
}

void sampler_give_up_control(struct sampler *sampler)
{
	sampler->awaits_broker = sampler->loader != NULL;
	end_loading(sampler);
	descriptor_close(&sampler->successors_descriptor);
	descriptor_close(&sampler->fork_link);
	g_array_set_size(sampler->wake_links, 0);
	descriptor_close(&sampler->timer_program);
	if (sampler->hits)
		hit_programs_give_up_control(sampler->hits);
}

void sampler_free(struct sampler *sampler)
{
	g_array_unref(sampler->timers);
	shared_words_unmap(&sampler->rule_slots);
	shared_words_unmap(&sampler->poll_marks);
	shared_words_unmap(&sampler->sleepers);
	shared_words_unmap(&sampler->sent_codes);
	shared_words_unmap(&sampler->lost_samples);
	sampler_give_up_control(sampler);
	g_clear_pointer(&sampler->hits, hit_programs_free);
	g_array_unref(sampler->wake_links);
	descriptor_close(&sampler->poll_program);
	descriptor_close(&sampler->ring_descriptor);
	descriptor_close(&sampler->uploaded_processes_descriptor);
	descriptor_close(&sampler->runtime_hints_descriptor);
	descriptor_close(&sampler->uploaded_engines_descriptor);
	g_free(sampler);
}
