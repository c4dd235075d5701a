/* Writes the report of one crash, stage by stage, from outside the crashed process. It is all that
 * its own process does: the threads that it holds go free at that process's exit at the latest. */
#pragma once

#include "daemon/crash/crash_options.h"
#include "daemon/crash/suspension.h"

struct report_task {
	pid_t pid;
	struct crash_source source;
	/* For a reporter that may not read the process itself; else NULL. */
	struct target_memory *memory;
	/* The agent's memfd, or -1. */
	int agent_memory;
	const struct crash_options *options;
	const struct naming_options *naming;
	const char *stem;
	/* Becomes readable once the recording has saved its last seconds, or will not; or -1. */
	int flight_notice;
	/* Where the reporter's parent holds the threads; else NULL. That parent then also makes
	 * room in the folder, and releases the process. */
	const struct suspension *held;
	/* Takes what the user is to know, before the process is released: its death may end this
	 * one. */
	void (*tell)(const char *text);
};

/* Exits, with 0 if the report was finished. */
G_NORETURN void reporter_run(const struct report_task *task);
