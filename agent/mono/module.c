/* mono --profile=profd[:OPTION,...]: reads the options, and starts what they and the recordings
 * that already listen ask for. docs/runtimes.md lists the options. */
#include "agent/mono/module.h"

#include <stdio.h>
#include <string.h>

#include <mono/metadata/mono-debug.h>

#include "agent/mono/allocations.h"
#include "agent/mono/calls.h"
#include "agent/mono/closing.h"
#include "agent/mono/coverage.h"
#include "agent/mono/crashes.h"
#include "agent/mono/method_filter.h"

#define MOST_EVENTS_OF_AN_OPTION 4

MonoProfilerHandle module_handle;

static void start_clauses(void)
{
	mono_profiler_enable_clauses();
}

static void start_lines(void)
{
	if (!mono_debug_enabled())
		mono_debug_init(MONO_DEBUG_FORMAT_MONO);
}

/* What Mono allows only at start-up. */
static struct option {
	const char *name;
	void (*start)(void);
	/* NULL for an option that takes no value. */
	struct method_filter *filter;
	/* The events that need it, up to a 0. */
	unsigned events[MOST_EVENTS_OF_AN_OPTION + 1];
	bool is_on;
} options[] = {
	{ .name = "alloc",
	  .start = allocations_start,
	  .events = { PROFD_ID_gc_allocation, PROFD_ID_gc_allocation_sample } },
	{ .name = "calls",
	  .start = calls_start,
	  .filter = &calls_filter,
	  .events = { PROFD_ID_method_enter, PROFD_ID_method_leave, PROFD_ID_method_tail_call,
		      PROFD_ID_method_exception_leave } },
	{ .name = "call-context",
	  .start = calls_start_contexts,
	  .events = { PROFD_ID_call_value } },
	{ .name = "clauses", .start = start_clauses, .events = { PROFD_ID_exception_clause } },
	{ .name = "coverage",
	  .start = coverage_start,
	  .filter = &coverage_filter,
	  .events = { PROFD_ID_coverage_count } },
	{ .name = "lines", .start = start_lines },
};

static void read_option(char *text)
{
	const char *name = strsep(&text, "=");
	for (struct option *option = options; option < options + COUNT_OF(options); option++) {
		if (strcasecmp(name, option->name) != 0 || (text && !option->filter))
			continue;
		option->is_on = true;
		if (text && *text)
			method_filter_add(option->filter, text);
		return;
	}
	/* The program still runs: a profiler's option is no reason to keep a service down. */
	fprintf(stderr,
		"profd: --profile=profd has no option \"%s%s%s\", and goes on without it.\n"
		"       It takes alloc, calls[=GLOB], call-context, clauses, coverage[=GLOB] and "
		"lines, with commas between them.\n",
		name, text ? "=" : "", text ? text : "");
}

static void read_options(const char *description)
{
	const char *colon = strchr(description, ':');
	char *copy = colon ? strdup(colon + 1) : NULL;
	for (char *rest = copy, *word; (word = strsep(&rest, ", \t\r\n"));)
		if (*word)
			read_option(word);
	free(copy);
}

static void explain_absence(const struct option *option)
{
	char reason[200];
	snprintf(
		reason, sizeof(reason),
		"Mono allows them only from its start.\nStart it with `mono --profile=profd:%s%s`, "
		"or under `profd record`.",
		option->name, option->filter ? "=GLOB" : "");
	PROFD_RAISE(event_unavailable, option->events[0], reason);
}

/* Options may come in several --profile arguments, so this waits until all are read. */
static void on_runtime_initialized(MonoProfiler *profiler)
{
	for (struct option *option = options; option < options + COUNT_OF(options); option++)
		if (!option->is_on && option->events[0])
			explain_absence(option);
	class_loads_end_start_up();
	closing_start();
	crashes_end_start_up();
	PROFD_RAISE(runtime_initialized);
}

static void on_runtime_shutdown_begin(MonoProfiler *profiler)
{
	closing_finish();
	PROFD_RAISE(runtime_shutdown_begin);
}

static void on_runtime_shutdown_end(MonoProfiler *profiler)
{
	PROFD_RAISE(runtime_shutdown_end);
}

void mono_profiler_init_profd(const char *description)
{
	module_handle = module_handle ?: mono_profiler_create(NULL);
	read_options(description);
	for (struct option *option = options; option < options + COUNT_OF(options); option++) {
		for (const unsigned *event = option->events; *event; event++)
			option->is_on |= profd_listener_count(*event) > 0;
		if (option->is_on)
			option->start();
	}
	LISTEN(runtime_initialized, on_runtime_initialized);
	LISTEN(runtime_shutdown_begin, on_runtime_shutdown_begin);
	LISTEN(runtime_shutdown_end, on_runtime_shutdown_end);
	lifetimes_start();
	class_loads_start();
	jit_start();
	collections_start();
	crashes_start();
}
