/* The BPF collector of a build that has none, so that asking for it gets a reason. */
#include <errno.h>

#include "base/failure.h"
#include "collectors/bpf/bpf_collector.h"

static struct collector *refuse(const struct sampling_options *options, uint32_t frequency,
				GError **error)
{
	collector_set_error(error, "this profd was built without it.\n"
				   "Build with -Dbpf=enabled, or use --collector perf.");
	return NULL;
}

int bpf_collector_open_timer(const struct collector *collector, int cpu, bool is_one_shot)
{
	errno = EPERM;
	return -1;
}

int bpf_collector_open_for_engines(const struct collector *collector, bool wants_table)
{
	errno = EPERM;
	return -1;
}

int bpf_collector_probe_process(const struct collector *collector, pid_t pid)
{
	return EPERM;
}

const struct collector_type bpf_collector_type = { .name = "bpf", .open = refuse };
