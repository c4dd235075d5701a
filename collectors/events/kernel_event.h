/* An event of the kernel's that -e names: a counter, system calls, a tracepoint or a probe.
 * It is parsed from text, then resolved on this machine, and then opened any number of times. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "stacks/target/scope.h"

#define MOST_KERNEL_EVENTS 16
#define MOST_PROBE_SITES 256
#define SYSTEM_CALL_LIMIT 1024

enum kernel_event_kind {
	KERNEL_EVENT_SOFTWARE,
	/* Also cache counters, raw ones, and those that a PMU names in sysfs. */
	KERNEL_EVENT_HARDWARE,
	KERNEL_EVENT_SYSTEM_CALL,
	KERNEL_EVENT_TRACEPOINT,
	KERNEL_EVENT_UPROBE,
	KERNEL_EVENT_USDT,
};

/* One instruction that gets a breakpoint. */
struct probe_site {
	/* A read-only descriptor of the very file, and its path as the target sees it. */
	int file;
	char *path;
	/* Both are offsets in the file. The second is 0 where there is no semaphore. */
	uint64_t offset, semaphore_offset;
};

struct kernel_event {
	enum kernel_event_kind kind;
	/* As it was typed, which is the metric's name. */
	char *name;
	/* For perf_event_attr. Those of a tracepoint and a probe are set as it is resolved. */
	uint32_t type;
	uint64_t config, config1, config2;
	/* By `:k` and `:u`. Resolving sets the second where the kernel is closed to this user. */
	bool excludes_user, excludes_kernel;
	/* That was for lack of rights. */
	bool is_kernel_closed;
	/* It counts nanoseconds, as cpu-clock does, and not occurrences. */
	bool counts_time;
	/* For system calls: a bit for each native number. */
	uint64_t calls[SYSTEM_CALL_LIMIT / 64];
	/* SUBSYSTEM and TRACEPOINT, FILE and FUNCTION, or PROVIDER and NAME; else NULL. */
	char *where, *what;
	/* The FILE of a probe, as it was typed; or NULL. */
	char *file;
	/* Of struct probe_site. Empty but for a probe that is resolved. */
	GArray *sites;
};

typedef struct kernel_events {
	unsigned count;
	struct kernel_event each[MOST_KERNEL_EVENTS];
} kernel_events;

static inline bool kernel_event_is_probe(const struct kernel_event *event)
{
	return event->kind == KERNEL_EVENT_UPROBE || event->kind == KERNEL_EVENT_USDT;
}

static inline bool kernel_event_has_call(const struct kernel_event *event, uint64_t number)
{
	return number < SYSTEM_CALL_LIMIT && event->calls[number / 64] >> number % 64 & 1;
}

/* Takes the kernel's events out of a @list as -e has it, without repeats. The other words go to
 * *@others, with commas between them; that is NULL where there are none. It needs no rights, and
 * reads no file but the PMUs' descriptions in sysfs. An event's name parses to that event again.
 * A failure is a G_OPTION_ERROR. */
struct kernel_events *kernel_events_parse(const char *list, char **others, GError **error);
void kernel_events_free(struct kernel_events *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kernel_events, kernel_events_free)

/* Whose files a probe is looked for in. */
struct probe_target {
	/* The mappings and the root folders of its processes count, unless it starts at an exec. */
	const struct scope *scope;
	/* In that case the program as it was typed, and the environment that it will have. */
	const char *command;
	char **environment;
	/* More places for debug files. Ends with NULL, or is NULL. */
	const char *const *symbol_folders;
};

/* Finds the ids of tracepoints and the sites of probes, with the caller's own rights, and plants
 * nothing. It parses the target's files, so the service's broker must not call it for a probe. */
gboolean kernel_event_resolve(struct kernel_event *event, const struct probe_target *target,
			      GError **error);

/* The same for each of @events, which may be NULL. A probe that has sites keeps them. */
gboolean kernel_events_resolve(struct kernel_events *events, const struct probe_target *target,
			       GError **error);

/* Opens a resolved @event, as perf_event_open() does for @task, @cpu and @flags. @how says how to
 * sample; what to count is taken from @event, and for a probe from its site of that number. System
 * calls are opened with a filter, as the tracepoint in their config or else that of their entry.
 * A probe is never inherited, whatever @how says: the kernel would fail the target's fork. It is
 * planted in all of @task's process, and with no task in every process that maps the file.
 * Returns a descriptor; or -1 with errno set, and cause and cure in @error, which may be NULL. */
int kernel_event_open(const struct kernel_event *event, unsigned site,
		      const struct perf_event_attr *how, int task, int cpu, unsigned long flags,
		      GError **error);

/* What read() gives for an event that was opened with this read_format. */
#define COUNTER_READ_FORMAT (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
struct counter_reading {
	uint64_t count, time_enabled, time_running;
};

/* The count that a multiplexed counter would have reached, had it run whenever it was enabled. */
static inline uint64_t counter_reading_scale(struct counter_reading reading)
{
	if (!reading.time_running || reading.time_running >= reading.time_enabled)
		return reading.count;
	unsigned __int128 scaled =
		(unsigned __int128)reading.count * reading.time_enabled / reading.time_running;
	return (uint64_t)MIN(scaled, UINT64_MAX);
}
