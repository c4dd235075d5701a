/* For tests/e2e/test_verifier.py. Each argument is a list of changes to the usual settings. Loads
 * each BPF program alone under those, and prints: the list, the program, how many instructions the
 * verifier went through, and how many maps were created. The programs of kernel events are loaded
 * only where the list has "events". */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "collectors/bpf/loader.h"
#include "stacks/target/scope.h"

#define RING_SIZE (1u << 20)

static struct sampler_settings settings_with(const char *changes)
{
	return (struct sampler_settings){
		.filter = strstr(changes, "cgroup") ? FILTER_BY_CGROUP
			  : strstr(changes, "all")  ? FILTER_NOTHING
						    : FILTER_BY_PID,
		.cgroup_id = 1,
		.pid_namespace = strstr(changes, "namespace") != NULL,
		.max_depth = strstr(changes, "deep") ? DEEPEST_STACK : 1024,
		.ring_size = RING_SIZE,
		.owner = strstr(changes, "owner") ? 1000 : NO_OWNER,
		.tells_origins = strstr(changes, "origins"),
		.tells_wakes = true,
		.cgroup_hierarchy = strstr(changes, "v1") != NULL,
		.frame_pointers_only = strstr(changes, "frame_pointers"),
		.keeps_registers = strstr(changes, "registers"),
		.hits = { .interval = 1,
			  .tally_count = 1,
			  .cpu_count = 1,
			  .has_probes = strstr(changes, "events"),
			  .wakes_at_forks = strstr(changes, "events") },
	};
}

static bool verify(const char *changes, enum sampler_program program)
{
	g_autoptr(loader) loader = loader_new();
	loader->settings = settings_with(changes);
	for (enum sampler_map map = 0; map < MAP_COUNT; map++)
		if (!loader->max_entries[map])
			loader->max_entries[map] = map == RECORDS_MAP ? RING_SIZE : 2;
	int loaded = loader_load(loader, program);
	struct bpf_prog_info info = { 0 };
	if (loaded < 0 || bpf_obj_get_info_by_fd(loaded, &info, &(uint32_t){ sizeof(info) }) != 0) {
		fprintf(stderr, "%s with %s: %s\n", linked_programs[program].name, changes,
			g_strerror(errno));
		return false;
	}
	close(loaded);
	unsigned created = 0;
	for (enum sampler_map map = 0; map < MAP_COUNT; map++)
		created += loader->maps[map] >= 0;
	printf("%s %s %u %u\n", changes, info.name, info.verified_insns, created);
	return true;
}

static bool is_for_events(enum sampler_program program)
{
	return g_regex_match_simple("counter|tracepoint|probe|call|blocked",
				    linked_programs[program].name, 0, 0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		for (enum sampler_program program = 0; program < PROGRAM_COUNT; program++)
			if ((!is_for_events(program) || strstr(argv[i], "events")) &&
			    !verify(argv[i], program))
				return 1;
	return 0;
}
