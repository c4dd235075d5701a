/* Where crash reports go, and what is done with them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

#define DEFAULT_REPORTS_KEPT 50
#define DEFAULT_HOOK_TIMEOUT (10 * SECOND)
/* The crashed process waits for the hook, and gives up after ABI_CRASH_WAIT_SECONDS in all. */
#define LONGEST_HOOK_TIMEOUT (20 * SECOND)

/* What a recording shows of the time before a crash, unless it is told otherwise. */
#define DEFAULT_FLIGHT_SPAN (10 * SECOND)

struct taken_crash {
	pid_t pid;
	const char *stem;
	/* The agent's memfd; and a socket that only the reporter may keep open, until it exits. */
	int memory, socket;
};

struct crash_options;
struct naming_options;

/* Borrows the descriptors. Returns the reporter's pid, 0 if it is another's child, or -1. */
typedef pid_t reporter_starter(const struct taken_crash *crash, const struct crash_options *options,
			       const struct naming_options *naming, GError **error);

struct crash_options {
	/* NULL turns crash reports off. */
	char *folder;
	/* NULL for none. */
	char *hook;
	/* 0 for the defaults above. */
	uint64_t hook_timeout;
	uint32_t reports_kept;
	bool is_private;
	/* For a recording that lacks the right to trace its targets; else NULL. */
	reporter_starter *start_reporter;
};
