/* Reads what a crashed process has handed over, and enters it in a snapshot. */
#pragma once

#include "agent/abi/crash.h"
#include "daemon/snapshot/snapshot.h"

/* Where a struct abi_crash lies: in the agent's memfd, or in /proc/PID/mem. */
struct crash_source {
	int fd;
	uint64_t offset;
};

/* Keeps the crashed thread waiting while the calling one lives, even if the recording dies. Only
 * for the agent's memfd. */
void crash_source_hold(struct crash_source source);

/* Ends the crashed thread's wait. */
void crash_source_release(struct crash_source source);

typedef struct faults {
	struct crash_source source;
	/* A copy, with every text ended. */
	struct abi_crash crash;
	/* From the process's own thread ids to profd's; NULL where they are the same. */
	GHashTable *tids;
} faults;

/* Fails unless a crash waits there. */
struct faults *faults_read(struct crash_source source, GError **error);
void faults_free(struct faults *faults);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(faults, faults_free)

/* The thread that waits for the report, by profd's id for it. */
pid_t faults_waiting_tid(struct faults *faults, pid_t pid);

/* Reads again, and gives each crashed thread its signal and the registers of its fault. */
void faults_enter(struct faults *faults, struct snapshot *snapshot);
void faults_enter_exceptions(const struct faults *faults, struct snapshot *snapshot);

static inline struct signal_facts signal_facts_of(struct abi_signal signal)
{
	return (struct signal_facts){ signal.number, signal.code, signal.source };
}
