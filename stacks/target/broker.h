/* Asks a privileged process, the keeper, to open what a worker without rights may not.
 * Outside the service there is no keeper, and profd opens everything itself. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The keeper opens nothing else, and checks that what it opened is of that kind. */
enum keeper_errand {
	/* These take a thread's id. */
	KEEPER_MAPS,
	KEEPER_ROOT_FOLDER,
	/* The error number is then an enum agent_search. */
	KEEPER_AGENT,
	/* These take a path and a root, as open_regular_file() does. */
	KEEPER_MAPPED_FILE,
	/* A perf map or a jitdump. */
	KEEPER_CODE_LIST,
	/* Takes a pid, the report's stem for a path, and the reporter's socket for a root. */
	KEEPER_CRASH_REPORTER,
	/* These take the number of a CPU that has come online: its process records, and the
	 * recording's own timer. */
	KEEPER_CPU_RECORDS,
	KEEPER_CPU_TIMER,
};

/* The root travels beside it. The answer is an int, the error number, and the descriptor. */
struct keeper_request {
	uint32_t errand;
	int32_t id;
	char path[PATH_MAX];
};

/* Once, before any thread starts. @socket is of the type SOCK_SEQPACKET. */
void keeper_connect(int socket);
bool keeper_is_connected(void);
/* The same for a keeper that opens nothing but the events of CPUs. Any other does that too. */
void keeper_connect_for_cpus(int socket);
bool keeper_opens_cpus(void);

/* Each gives a descriptor, or -1 with errno set. Any thread may call them. */
int keeper_open_of_task(enum keeper_errand errand, int id);
int keeper_open_on_cpu(enum keeper_errand errand, int cpu);
/* Has a report written of a process that waits in its crash. False with errno set. */
bool keeper_report_crash(int pid, const char *stem, int socket);
/* With no keeper, this is open_regular_file(). */
int keeper_open_file(enum keeper_errand errand, int root, const char *path);
