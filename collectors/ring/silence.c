/* Picks the likeliest cause from what was selected and how the target was started. */
#include "collectors/ring/silence.h"

#define CURE_FOR_UNREACHABLE "\nAttach as root, or start the program with `profd record`."

const char *silence_reason(enum agent_search result)
{
	if (result == AGENT_SANDBOXED)
		return "is off: the program started under a seccomp filter, which might kill it "
		       "for "
		       "the agent's system calls.\nIf the filter allows them, "
		       "set " ABI_TRUSTED_FILTERS_VARIABLE
		       " to the program's Seccomp_filters in /proc/PID/status.";
	if (result == AGENT_CLOSED)
		return "cannot be reached: the program has closed its descriptor, or gave it to a "
		       "recording that has ended." CURE_FOR_UNREACHABLE;
	return "cannot be reached: profd may not see the program's "
	       "descriptors." CURE_FOR_UNREACHABLE;
}

void silence_explain(struct capture *capture, const struct event_set *selected, enum agents_met met)
{
	bool wants_preload = selection_needs_preload(selected);
	bool was_started = capture->options->scope.starts_at_exec;
	if (met == AGENTS_HEARD && wants_preload && !was_started)
		capture_note(
			capture,
			"no events were raised.\nIn a native program, alloc, locks, thread, "
			"image and exception need LD_PRELOAD=libprofd-preload.so at its start.");
	else if (met != AGENTS_HEARD && wants_preload && was_started)
		capture_note(capture, "no events: the command did not load the preload library.\n"
				      "A static, setuid, 32-bit or musl program cannot; link it "
				      "dynamically, for 64-bit glibc.");
	else if (met == AGENTS_NONE)
		capture_note(
			capture,
			"no events: no process had an agent to raise them.\n" CURE_FOR_NO_AGENT);
}
