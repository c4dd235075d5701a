/* The threads and stacks of one process at one moment: what a dump and a crash report share. */
#pragma once

#include "collectors/capture.h"
#include "collectors/wall/still_thread.h"
#include "daemon/snapshot/lock_owners.h"
#include "daemon/snapshot/named_frames.h"

/* Of a stack that is deeper than both together, the middle is left out. */
#define INNER_FRAMES_KEPT 768
#define OUTER_FRAMES_KEPT 256
/* But these stay around the innermost interpreted frame, which shows who called native code. */
#define CALLEES_KEPT 32
#define CALLERS_KEPT 96

/* Frames that were left out. */
struct frame_gap {
	/* The index of the frame that follows them. */
	uint32_t next;
	uint32_t count;
};

struct signal_facts {
	/* 0 for none. */
	int number;
	int code;
	/* The sender's pid where it was sent, and else the address of the fault. */
	uint64_t source;
};

struct snapshot_thread {
	/* Its thread, state, system call and registers. The stack is below. */
	struct sample sample;
	/* Of const struct named_frame, innermost first. */
	GPtrArray *frames;
	/* Those that are not needed have a count of 0. */
	struct frame_gap gaps[2];
	enum walk_end end;
	enum gil_state gil;
	/* Unless it is NULL, a marker stands for some frames that this should have read. */
	const struct managed_reader *missing_frames_of;
	/* When a dump first had a stack of it while it waited for samples; or 0. */
	uint64_t first_stack_time;
	/* Function names, innermost first; NULL where the kernel gives none. */
	GStrv kernel_frames;
	/* From before its stack was read. */
	struct thread_schedule schedule;
	/* The stack that the frames of the innermost one's file take; 0 where unknown. */
	uint32_t library_bytes;
	/* Of no kind until the snapshot is named. */
	struct lock_wait lock_wait;

	bool has_crashed, has_overflowed;
	struct signal_facts signal;
	/* The managed exception that it is throwing or handling, or NULL. */
	char *exception_type, *exception_message;
};

typedef struct snapshot {
	struct sink sink;
	pid_t pid;
	struct sampling_options sampling;
	struct capture *capture;
	struct process *process;
	/* NULL for a live process. */
	struct core_process *core;
	struct named_frames *frames;
	struct activities *activities;
	/* Of struct snapshot_thread. The first is the one that a crash report is about. */
	GPtrArray *threads;
	/* Of struct snapshot_tasks; NULL unless they were asked for. */
	GPtrArray *tasks;
	/* By id, those of them for whose stacks a dump waits. */
	GHashTable *awaited;
	/* What the reader should know, each a cause and a cure. */
	GPtrArray *notes;
	/* The hashes need the names. */
	bool is_named;
	/* In microseconds since 1970. */
	int64_t time;
} snapshot;

/* Reads the process's mappings, and no thread yet. Starts a thread, and blocks SIGCHLD. */
struct snapshot *snapshot_new(pid_t pid, const struct naming_options *naming);
/* The same with no process, which the caller sets. */
struct snapshot *snapshot_new_empty(pid_t pid, const struct naming_options *naming);
/* Of a core file. It has all stacks, and no names yet. Touches no live process. */
struct snapshot *core_dump_read(const char *path, const struct naming_options *naming,
				GError **error);
void snapshot_free(struct snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(snapshot, snapshot_free)

/* Finds or adds a thread. A new one has its name and state, and an empty stack. */
struct snapshot_thread *snapshot_thread(struct snapshot *snapshot, pid_t tid);
/* Takes @known, and asks procfs nothing. */
struct snapshot_thread *snapshot_add_thread(struct snapshot *snapshot, struct thread *known);

/* Whether its signal means that its stack has run out. @is_in_guard is said of its stack pointer.
 */
bool snapshot_is_overflow(const struct snapshot_thread *thread, bool is_in_guard);

/* Sets the stack of a thread that stands still, from its sample's registers. */
void snapshot_unwind(struct snapshot *snapshot, struct snapshot_thread *thread);

/* Sets all of a thread from a collector's @sample of it. */
void snapshot_take_sample(struct snapshot *snapshot, struct snapshot_thread *thread,
			  const struct sample *sample);

/* Reads a thread that is blocked, without a stop. False where it ran, or cannot be read. */
bool snapshot_read_blocked(struct snapshot *snapshot, struct snapshot_thread *thread);

/* Asks for the code that a runtime has compiled. True where stacks that were read before must be
 * read again. @agent_memory is the agent's memfd, or -1 to look for it. */
bool snapshot_learn_managed_code(struct snapshot *snapshot, int agent_memory);

/* Reads the locks that threads wait for, and waits up to @timeout_us for the names of all frames.
 */
void snapshot_name(struct snapshot *snapshot, int64_t timeout_us);

#define snapshot_note(snapshot, ...) capture_note((snapshot)->capture, __VA_ARGS__)
