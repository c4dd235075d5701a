/* perf's tables of names, and its spelling of cache counters and raw ones. */
#include "collectors/events/counters.h"

#include <string.h>

#include "collectors/events/pmu.h"

#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
/* Linux 5.13 has added it. */
#define PERF_COUNT_SW_CGROUP_SWITCH 11

static const struct {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
} generic[] = {
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCH) },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
};

/* In the order of perf_hw_cache_id; and of perf_hw_cache_op_id, each with an access and a miss. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const accesses[] = { "loads",	"load-misses", "stores",
					"store-misses", "prefetches",  "prefetch-misses" };

static bool take(struct kernel_event *event, uint32_t type, uint64_t config)
{
	event->kind = type == PERF_TYPE_SOFTWARE ? KERNEL_EVENT_SOFTWARE : KERNEL_EVENT_HARDWARE;
	event->type = type;
	event->config = config;
	event->counts_time = type == PERF_TYPE_SOFTWARE && config <= PERF_COUNT_SW_TASK_CLOCK;
	return true;
}

static bool find_cache(const char *name, struct kernel_event *event)
{
	for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
		size_t length = strlen(caches[cache]);
		if (g_ascii_strncasecmp(name, caches[cache], length) != 0 || name[length] != '-')
			continue;
		const char *access = name + length + 1;
		for (size_t i = 0; i < G_N_ELEMENTS(accesses); i++)
			if (g_str_equal(g_str_equal(access, "misses") ? "load-misses" : access,
					accesses[i]))
				return take(event, PERF_TYPE_HW_CACHE,
					    cache | i / 2 << 8 | i % 2 << 16);
	}
	return false;
}

/* Without a digit it is a word, as "read" is. */
static bool find_raw(const char *name, struct kernel_event *event)
{
	guint64 config;
	return name[0] == 'r' && strpbrk(name, "0123456789") &&
	       g_ascii_string_to_unsigned(name + (g_str_has_prefix(name, "r0x") ? 3 : 1), 16, 0,
					  UINT64_MAX, &config, NULL) &&
	       take(event, PERF_TYPE_RAW, config);
}

bool counter_find(const char *name, struct kernel_event *event)
{
	g_autofree char *dashed = g_strdelimit(g_strdup(name), "_", '-');
	for (size_t i = 0; i < G_N_ELEMENTS(generic); i++)
		if (g_str_equal(dashed, generic[i].name) || !g_strcmp0(dashed, generic[i].alias))
			return take(event, generic[i].type, generic[i].config);
	return find_cache(dashed, event) || find_raw(name, event) ||
	       pmu_find_event(PMU_FOLDER, name, event);
}

GPtrArray *counter_names(bool has_aliases)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < G_N_ELEMENTS(generic); i++) {
		g_ptr_array_add(names, g_strdup(generic[i].name));
		if (has_aliases && generic[i].alias)
			g_ptr_array_add(names, g_strdup(generic[i].alias));
	}
	for (size_t cache = 0; cache < G_N_ELEMENTS(caches); cache++)
		for (size_t i = 0; i < G_N_ELEMENTS(accesses); i++)
			g_ptr_array_add(names, g_strjoin("-", caches[cache], accesses[i], NULL));
	pmu_list_events(PMU_FOLDER, names);
	return names;
}

const char *counter_alias(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(generic); i++)
		if (g_str_equal(name, generic[i].name))
			return generic[i].alias;
	return NULL;
}

bool counter_needs_kernel(const struct kernel_event *event)
{
	return event->kind == KERNEL_EVENT_SOFTWARE &&
	       (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		event->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		event->config == PERF_COUNT_SW_CGROUP_SWITCH);
}
