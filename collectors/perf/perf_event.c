/* perf_event_open(), on each CPU. */
#include "collectors/perf/perf_event.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/failure.h"
#include "collectors/kernel_settings.h"

struct perf_event_attr perf_idle_attr(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

struct perf_event_attr perf_timer_attr(uint64_t period)
{
	struct perf_event_attr attr = perf_idle_attr();
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.sample_period = period;
	attr.disabled = 1;
	attr.exclude_kernel = 0;
	attr.exclude_idle = 1;
	return attr;
}

void perf_attr_add_process_records(struct perf_event_attr *attr)
{
	/* Never build_id: many kernels then flag other listeners' records as holding one too, and
	 * `perf record` dies of that. An event on one task does it as well as one on a CPU. */
	attr->mmap = attr->mmap2 = 1;
	attr->comm = attr->comm_exec = 1;
	attr->task = 1;
}

static void cpu_event_close(void *event)
{
	close(((struct cpu_event *)event)->descriptor);
}

GArray *cpu_events_new(void)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(struct cpu_event));
	g_array_set_clear_func(events, cpu_event_close);
	return events;
}

int cpu_event_open(const struct perf_event_attr *attr, int task, int cpu, unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, task, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

int cpu_events_open(GArray *events, const GArray *cpus, const struct perf_event_attr *attr,
		    int task, unsigned long flags)
{
	guint before = events->len;
	for (guint i = 0; i < cpus->len; i++) {
		int cpu = g_array_index(cpus, int, i);
		struct cpu_event event = { cpu_event_open(attr, task, cpu, flags), cpu };
		if (event.descriptor >= 0) {
			g_array_append_val(events, event);
		} else if (errno != ENODEV) {
			int failure = errno;
			g_array_set_size(events, before);
			return failure;
		}
	}
	return events->len > before ? 0 : ENODEV;
}

bool cpu_events_have(const GArray *events, int cpu)
{
	for (guint i = 0; i < events->len; i++)
		if (g_array_index(events, struct cpu_event, i).cpu == cpu)
			return true;
	return false;
}

void cpu_events_drop(GArray *events, int cpu)
{
	for (guint i = events->len; i-- > 0;)
		if (g_array_index(events, struct cpu_event, i).cpu == cpu)
			g_array_remove_index_fast(events, i);
}

void cpu_events_control(const GArray *events, unsigned long request, void *argument)
{
	for (guint i = 0; i < events->len; i++)
		ioctl(g_array_index(events, struct cpu_event, i).descriptor, request, argument);
}

/* All that shows it is that its clock stands still. */
bool perf_event_is_alive(int descriptor)
{
	struct {
		uint64_t count, time_enabled, time_running;
	} first, second;
	return read(descriptor, &first, sizeof(first)) <= 0 ||
	       read(descriptor, &second, sizeof(second)) <= 0 ||
	       first.time_enabled != second.time_enabled;
}

gboolean perf_fail(int failure, GError **error)
{
	int paranoia = (int)kernel_setting("kernel/perf_event_paranoid", 0);
	if (failure == EMFILE)
		return collector_fail(error,
				      "a timer for each thread and CPU takes more files than "
				      "profd may open.\nRaise the limit with `ulimit -n`, "
				      "run with sudo, or use --collector ptrace.");
	if (failure == EACCES && paranoia > 2)
		return collector_fail(error,
				      "perf events are refused at perf_event_paranoid %d.\n"
				      "Run with sudo, or: sudo sysctl kernel.perf_event_paranoid=2",
				      paranoia);
	if (failure == EACCES || failure == EPERM)
		return collector_fail(error,
				      "perf events are refused.\nRun with sudo; in a container, "
				      "grant CAP_PERFMON. Or use --collector ptrace.");
	return collector_fail(error, "perf events are not available: %s.\nUse --collector ptrace.",
			      g_strerror(failure));
}
