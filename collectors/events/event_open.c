/* Resolves and opens an event, and says why the kernel would not. */
#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "collectors/events/counters.h"
#include "collectors/events/messages.h"
#include "collectors/events/pmu.h"
#include "collectors/events/probe_sites.h"
#include "collectors/events/tracepoints.h"
#include "collectors/kernel_settings.h"

/* Where the uprobe PMU takes the semaphore's offset. */
#define SEMAPHORE_SHIFT 32
#define TRIAL_PERIOD 1000003

static int open_attr(const struct perf_event_attr *attr, int task, int cpu, unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, task, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static bool has_processor_counters(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_HARDWARE,
					.config = PERF_COUNT_HW_CPU_CYCLES,
					.disabled = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	auto_close int trial = open_attr(&attr, 0, -1, 0);
	return trial >= 0;
}

static char *explain_refusal(const struct kernel_event *event)
{
	int paranoia = (int)kernel_setting("kernel/perf_event_paranoid", 0);
	if (!geteuid())
		return g_strdup_printf("the kernel refuses it.\nIn a container, grant %s.",
				       kernel_event_is_probe(event) ? "CAP_SYS_ADMIN"
								    : "CAP_PERFMON");
	if (kernel_event_is_probe(event))
		return g_strdup(PROBES_NEED_ROOT);
	int needed = event->excludes_kernel ? 2 : 1;
	if (paranoia <= needed)
		return g_strdup("the kernel refuses it to this user.\n" SUDO_CURE);
	return g_strdup_printf("%s closed to this user at perf_event_paranoid %d.\n" SUDO_CURE
			       "\nOr allow it: sudo sysctl kernel.perf_event_paranoid=%d",
			       needed == 1 ? "it counts in the kernel, which is" : "it is",
			       paranoia, needed);
}

static char *explain(const struct kernel_event *event, int failure)
{
	bool is_hardware = event->kind == KERNEL_EVENT_HARDWARE;
	if (failure == EACCES || failure == EPERM)
		return explain_refusal(event);
	if (failure == EMFILE)
		return g_strdup("that takes more files than profd may open.\n"
				"Raise the limit with `ulimit -n`, or name fewer events.");
	if (failure == ESRCH)
		return g_strdup("the process has ended.\nGive one that runs.");
	if (failure == EBUSY)
		return g_strdup("another program holds the counters.\nEnd that program.");
	if (kernel_event_is_probe(event))
		return g_strdup_printf("the kernel cannot plant a probe there (%s).\n"
				       "Name a function that calls it, or one that it calls.",
				       g_strerror(failure));
	if (is_hardware && event->type < PERF_TYPE_MAX && !has_processor_counters())
		return g_strdup(
			"this machine has no hardware counters; most virtual machines lack them.\n"
			"Give the virtual machine a PMU, or take a software event such as "
			"page-faults. CPU time is sampled without -e.");
	if (is_hardware && failure != ENOENT)
		return g_strdup("the processor cannot take samples by this counter.\n"
				"Choose one that `profd events` lists.");
	return g_strdup_printf("this %s does not have it (%s).\n"
			       "Choose one that `profd events` lists.",
			       is_hardware ? "processor" : "kernel", g_strerror(failure));
}

static int fail_to_open(const struct kernel_event *event, int failure, GError **error)
{
	g_autofree char *why = error ? explain(event, failure) : NULL;
	if (why)
		collector_set_error(error, CANNOT_RECORD "%s: %s", event->name, why);
	errno = failure;
	return -1;
}

/* The kernel takes a filter of up to a page, so the numbers are given as ranges. */
static char *filter_calls(const struct kernel_event *event)
{
	GString *filter = g_string_new(NULL);
	for (unsigned first = 0, last; first < SYSTEM_CALL_LIMIT; first = last + 1) {
		last = first;
		if (!kernel_event_has_call(event, first))
			continue;
		while (kernel_event_has_call(event, last + 1))
			last++;
		g_string_append(filter, filter->len ? "||" : "");
		if (first == last)
			g_string_append_printf(filter, "id==%u", first);
		else
			g_string_append_printf(filter, "(id>=%u&&id<=%u)", first, last);
	}
	return g_string_free(filter, FALSE);
}

int kernel_event_open(const struct kernel_event *event, unsigned site,
		      const struct perf_event_attr *how, int task, int cpu, unsigned long flags,
		      GError **error)
{
	struct perf_event_attr attr = *how;
	attr.size = sizeof(attr);
	attr.type = event->type;
	attr.config = event->config;
	attr.config1 = event->config1;
	attr.config2 = event->config2;
	attr.exclude_user = event->excludes_user;
	attr.exclude_kernel = event->excludes_kernel;
	attr.exclude_callchain_kernel |= event->excludes_kernel;
	/* Some PMUs refuse any exclusion. */
	attr.exclude_hv = event->excludes_kernel;
	attr.exclude_idle &= event->kind != KERNEL_EVENT_HARDWARE;

	char path[32];
	if (kernel_event_is_probe(event)) {
		const struct probe_site *at = &g_array_index(event->sites, struct probe_site, site);
		g_snprintf(path, sizeof(path), "/proc/self/fd/%d", at->file);
		attr.type = event->type ?: (uint32_t)pmu_type(PMU_FOLDER, "uprobe");
		attr.config = at->semaphore_offset << SEMAPHORE_SHIFT;
		attr.uprobe_path = (uintptr_t)path;
		attr.probe_offset = at->offset;
		attr.inherit = 0;
	}
	bool is_call = event->kind == KERNEL_EVENT_SYSTEM_CALL;
	if (is_call && !attr.config &&
	    !(attr.config = tracepoint_find("raw_syscalls", "sys_enter", error))) {
		errno = EACCES;
		return -1;
	}

	int descriptor = open_attr(&attr, task, cpu, flags);
	if (descriptor < 0)
		return fail_to_open(event, errno, error);
	g_autofree char *filter = is_call ? filter_calls(event) : NULL;
	if (!filter || ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, filter) == 0)
		return descriptor;
	int failure = errno;
	close(descriptor);
	return fail_to_open(event, failure, error);
}

static gboolean try_counter(struct kernel_event *event, GError **error)
{
	struct perf_event_attr attr = { .disabled = 1, .sample_period = TRIAL_PERIOD };
	auto_close int trial = kernel_event_open(event, 0, &attr, 0, -1, 0, NULL);
	if (trial < 0 && errno == EACCES && !event->excludes_user && !counter_needs_kernel(event))
		event->excludes_kernel = event->is_kernel_closed = true;
	if (trial < 0)
		trial = kernel_event_open(event, 0, &attr, 0, -1, 0, error);
	if (trial >= 0 && event->excludes_kernel && counter_needs_kernel(event))
		return collector_fail(error,
				      "%s would count nothing: it happens only in the kernel.\n"
				      "Leave out :u.",
				      event->name);
	return trial >= 0;
}

gboolean kernel_event_resolve(struct kernel_event *event, const struct probe_target *target,
			      GError **error)
{
	if (event->kind == KERNEL_EVENT_SYSTEM_CALL)
		return TRUE;
	if (event->kind == KERNEL_EVENT_TRACEPOINT) {
		event->config = tracepoint_find(event->where, event->what, error);
		return event->config != 0;
	}
	if (!kernel_event_is_probe(event))
		return try_counter(event, error);
	int64_t type = pmu_type(PMU_FOLDER, "uprobe");
	event->type = (uint32_t)type;
	if (type < 0)
		return collector_fail(error, NO_UPROBES);
	return event->sites->len || probe_sites_find(event, target, error);
}

gboolean kernel_events_resolve(struct kernel_events *events, const struct probe_target *target,
			       GError **error)
{
	for (unsigned i = 0; events && i < events->count; i++)
		if (!kernel_event_resolve(&events->each[i], target, error))
			return FALSE;
	return TRUE;
}
