/* Asks a privileged process, the broker, to open what a worker without rights may not.
 * Outside the service there is no broker, and profd opens everything itself. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The broker opens nothing else, and checks that what it opened is of that kind. */
enum broker_request_kind {
	/* These take a thread's id. */
	BROKER_MAPS,
	BROKER_ROOT_FOLDER,
	/* The error number is then an enum agent_search. */
	BROKER_AGENT,
	/* These take a path and a root, as open_regular_file() does. */
	BROKER_MAPPED_FILE,
	/* A perf map or a jitdump. */
	BROKER_CODE_LIST,
	/* Takes a pid, the report's stem for a path, and the reporter's socket for a root. */
	BROKER_CRASH_REPORTER,
	/* These take the number of a CPU that has come online: its process records, and the
	 * recording's own timer. */
	BROKER_CPU_RECORDS,
	BROKER_CPU_TIMER,
	/* The same for a CPU's timer that fires once. */
	BROKER_ONE_SHOT_TIMER,
	/* These take a pid; see closed_memory.h. The first is only for that process's own user. The
	 * second gives a socket. Its path is an address in an engine's file, or 0, in decimal. */
	BROKER_MEMORY,
	BROKER_READER,
	/* Takes a pid. The error number is then the uid whose share its reader takes. */
	BROKER_ACCOUNT,
	/* The first has the BPF programs with the steps of engines loaded, and gives their table;
	 * EAGAIN until that is done. The second then gives the one that polls. */
	BROKER_ENGINE_TABLE,
	BROKER_POLL_PROGRAM,
	/* Takes the number of a probe's site, and for a root its file, open for reading. */
	BROKER_PROBE_FILE,
	/* Takes a pid, and plants the recording's probes in it, unless they are there. It gives no
	 * descriptor. The error number is 0, or ESRCH for a process that is gone, EPERM for one
	 * with other rights, EBUSY for one that is traced, EUSERS past the limit, or the kernel's.
	 */
	BROKER_PROBE_PROCESS,
};

/* The root travels beside it. The answer is an int, the error number, and the descriptor. */
struct broker_request {
	uint32_t kind;
	int32_t id;
	char path[PATH_MAX];
};

/* Once, before any thread starts. @socket is of the type SOCK_SEQPACKET. Every broker opens the
 * events of CPUs, but only one that @opens_files counts as connected. */
void broker_connect(int socket, bool opens_files);
bool broker_is_connected(void);
bool broker_exists(void);

/* Each gives a descriptor, or -1 with errno set. Any thread may call them. */
int broker_open_by_id(enum broker_request_kind kind, int id);
int broker_start_reader(int pid, uint64_t engine_address);
/* See BROKER_ACCOUNT. It gives this for a process that is gone. */
#define READER_NO_ACCOUNT UINT32_MAX
uint32_t broker_find_account(int pid);
/* Has a report written of a process that waits in its crash. False with errno set. */
bool broker_report_crash(int pid, const char *stem, int socket);
/* See BROKER_PROBE_FILE. False with errno set. */
bool broker_give_probe_file(int site, int file);
/* With no broker, this is open_regular_file(). */
int broker_open_file(enum broker_request_kind kind, int root, const char *path);
