/* Picks the likeliest cause from what was selected and how the target was started. */
#include "collectors/agent/silence.h"

#include <string.h>

#include "stacks/runtimes/table.h"

#define CURE_FOR_UNREACHABLE "\nAttach as root, or start the program with `profd record`."

const char *silence_reason(enum agent_search result)
{
	if (result == AGENT_SANDBOXED)
		return "is off: the program started under a seccomp filter, which might kill it "
		       "for the agent's system calls.\nIf the filter allows them, "
		       "set " ABI_TRUSTED_FILTERS_VARIABLE
		       " to the program's Seccomp_filters in /proc/PID/status.";
	if (result == AGENT_CLOSED)
		return "cannot be reached: the program has closed its descriptor, or gave it to a "
		       "recording that has ended." CURE_FOR_UNREACHABLE;
	return "cannot be reached: profd may not see the program's "
	       "descriptors." CURE_FOR_UNREACHABLE;
}

/* The group's name promises more than its one event holds. */
static bool asks_only_for_io(const struct event_set *selected)
{
	struct event_set io = { 0 };
	event_set_add(&io, EVENT_iomap_report);
	return memcmp(selected, &io, sizeof(io)) == 0;
}

static bool runs_mono(struct capture *capture)
{
	g_autoptr(GPtrArray) processes = process_table_list(capture->processes);
	for (guint i = 0; i < processes->len; i++)
		if (runtime_of_process(processes->pdata[i]) == &mono_runtime)
			return true;
	return false;
}

const char *silence_without_agent(struct capture *capture, const struct event_set *selected)
{
	if (asks_only_for_io(selected))
		return "The group io holds only the paths that an old Mono has remapped. For the "
		       "time that a program waits for files and sockets, use --mode wall.";
	if (runs_mono(capture))
		return "Start Mono with --profile=profd, or with `profd record -e ...`.";
	if (selection_needs_preload(selected))
		return "Add --inject, to load it now. Or start the program with `profd record -e "
		       "...`, or with "
		       "LD_PRELOAD=libprofd-preload.so for a later attach. For its own events, "
		       "link it with `pkg-config --libs profd-agent`.";
	return "These events come only from Mono, .NET, or a program that raises them itself. "
	       "Link such a program with `pkg-config --libs profd-agent`.";
}

void silence_explain(struct capture *capture, const struct event_set *selected, enum agents_met met)
{
	bool wants_preload = selection_needs_preload(selected);
	bool was_started = capture->options->scope.starts_at_exec;
	bool wants_allocations = event_set_has(selected, EVENT_native_allocation);
	if (asks_only_for_io(selected))
		capture_note(capture, "no events were raised.\n%s",
			     silence_without_agent(capture, selected));
	else if (met == AGENTS_ROUTED)
		capture_note(capture, "no events were raised.%s",
			     wants_allocations ? "\nIf the program allocated too few bytes for a "
						 "sample, lower --alloc-interval. An allocator "
						 "that is linked into the executable is not seen."
					       : "");
	else if (met == AGENTS_HEARD && wants_preload && !was_started)
		capture_note(capture,
			     "no events were raised.\n%sIn a native program, alloc, locks, thread, "
			     "image and exception need --inject, or LD_PRELOAD=libprofd-preload.so "
			     "at its start.",
			     wants_allocations ? "If the program allocated too few bytes for a "
						 "sample, lower --alloc-interval. "
					       : "");
	else if (met == AGENTS_HEARD && wants_allocations)
		capture_note(capture, "no events: the command allocated too few bytes for a "
				      "sample.\nLower --alloc-interval. A heap that does not use "
				      "malloc(), such as Go's, is not seen.");
	else if (met != AGENTS_HEARD && wants_preload && was_started)
		capture_note(capture, "no events: the command did not load the preload library.\n"
				      "A static, setuid, 32-bit or musl program cannot; link it "
				      "dynamically, for 64-bit glibc.");
	else if (met == AGENTS_NONE)
		capture_note(capture, "no events: no process had an agent to raise them.\n%s",
			     silence_without_agent(capture, selected));
}
