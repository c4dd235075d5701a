/* A worker as the supervisor sees it: started, given orders, heard, and buried. */
#pragma once

#include "daemon/job.pb-c.h"
#include "daemon/service/access.h"
#include "daemon/service/worker_channel.h"
#include "stacks/target/image/crash_denylist.h"

struct worker;

struct worker_watcher {
	/* May be NULL. */
	void (*reported)(void *data, struct worker *worker, const struct report *report,
			 GBytes *bytes);
	/* It has exited and all its reports are heard. It is freed next. */
	void (*ended)(void *data, struct worker *worker);
	void *data;
};

/* All that have not ended. */
struct workers {
	GQueue all;
	uint64_t crashes;
	/* What each new worker may keep in copies of files. */
	uint64_t most_copied_bytes, most_reader_bytes;
};

struct worker {
	struct workers *set;
	struct worker_watcher watcher;
	pid_t pid;
	uint64_t start_time, report_time;
	/* Its own word or the supervisor's on why it failed; NULL where it has not. */
	GError *failure;

	/* -1 after its end. */
	int channel, job;
	guint watch;
	bool has_exited, is_held;
	int status;
	struct report report;
	uint8_t *bytes;
	size_t received;
};

/* Each stays the caller's; 0 for none. */
struct worker_descriptors {
	int history, crashes, socket, introductions;
};

/* It runs as @account, with that one's groups. */
struct worker *worker_start(struct workers *set, Profd__Worker__Job *job,
			    const struct peer *account, struct worker_descriptors descriptors,
			    struct worker_watcher watcher, GError **error);

/* For a broker: starts one that nobody hears or waits for. Returns an error number. */
int worker_start_alone(const Profd__Worker__Job *job, struct worker_descriptors descriptors,
		       pid_t *pid);

void worker_order(struct worker *worker, enum order order);
/* While it is held, its reports wait, and so does its end. */
void worker_hold(struct worker *worker, bool is_held);
/* Sends @signal, and keeps @why as its failure. */
void worker_kill(struct worker *worker, int signal, const char *why);
/* Kills it; its watcher hears no more. */
void worker_abandon(struct worker *worker);

/* The memory that is its own alone. */
uint64_t worker_private_bytes(const struct worker *worker);

/* Call these every second or so. Each kills a worker that is past the limit. */
void worker_limit_silence(struct worker *worker, uint64_t longest);
void workers_limit_memory(struct workers *set, uint64_t most);

/* After its end: the file that it was parsing when it crashed, if it said so. */
bool worker_blames(const struct worker *worker, struct file_identity *file);

/* Call it at each SIGCHLD. */
void workers_reap(struct workers *set);
