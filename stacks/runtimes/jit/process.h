/* All that is known of the code that one process compiles as it runs. */
#pragma once

#include "stacks/runtimes/jit/code_files.h"

enum frame_pointers {
	/* Nothing is known of the runtime, so a frame pointer is the last thing to try. */
	FRAME_POINTERS_PERHAPS,
	/* Every function that calls another has one. */
	FRAME_POINTERS_ALWAYS,
	/* Some have none, so following it blindly would skip them. */
	FRAME_POINTERS_NOT_ALWAYS,
};

/* How a runtime's code differs from another's. */
struct jit_dialect {
	enum frame_pointers frame_pointers;
	/* Unless NULL, sees each named piece of code before its first use. It may change the name,
	 * the source and the fixed rule. */
	void (*tidy)(struct jit_code *code);
	/* Unless NULL, it runs code out of files that are not ELF. */
	function_finder *find_precompiled;
	/* Unless NULL, it lists its code only when this asks it, and reuses the room of code that
	 * it frees. "PID" stands for the process. */
	const char *snapshot_command;
};

struct jit_process {
	struct jit_store *store;
	struct process *process;
	struct jit_dialect dialect;
	struct code_map *map;
	struct code_files files;
	/* The agent collector's: NULL until an agent in it tells of code. */
	struct code_events *events;
	void (*free_events)(struct code_events *events);
	struct target_code *target;
	/* NULL until a walk needs them. */
	GHashTable *searches;
	/* Precompiled functions that have bounds, but no name yet. */
	struct code_map *precompiled;
	uint64_t searches_time, precompiled_stamp;

	/* The moment at which the map stands, and when the files were last searched and read. */
	uint64_t now, search_time, read_time;
	/* The files hold more than has been read, so the map may be stale. */
	bool is_behind;
	/* It was asked for its names, in vain; or has given the last of them. */
	bool has_refused_names, has_given_all_names;
	/* Its files are not looked for. */
	bool ignores_files;
	bool is_met, has_told_budget, has_told_late_end, has_told_early_start;
	/* Rises when code comes or gets its name. */
	uint64_t version;
	uint32_t layer;
	/* Sets it apart from all others of its store. */
	uint32_t number;
	/* Stands for all code of this layer that has no name; NULL until a frame needs it. */
	struct jit_code *stand_in;
	/* The same for an interpreter's own code. */
	struct jit_code *own_code;
	/* The id of that which stands for the unsettled code of the latest sample, or 0. */
	uint32_t timed_stand_in;
	/* How many frames have lacked a sure name or lines. With any, files are read even without
	 * samples. */
	uint64_t unnamed_frames;
	/* 0 until the process table forgets it. */
	uint64_t end_time;
};

struct jit_process *jit_process_new(struct jit_store *store, struct process *process);
void jit_process_free(struct jit_process *jit);

/* Frames from now on are not the same as earlier ones at their addresses. */
void jit_process_start_layer(struct jit_process *jit);

/* Brings the map to @time, which may lie in the future for "now". */
void jit_process_catch_up(struct jit_process *jit, uint64_t time);
/* Reads all that the files hold now, within a limit of time. */
void jit_process_read_all(struct jit_process *jit);

/* Once: takes the descriptors as code_files_give_traces() does, and reads all that they have. */
void jit_process_give_traces(struct jit_process *jit, struct code_traces traces);

/* The code at @address, tidied; or NULL. */
struct jit_code *jit_process_find(struct jit_process *jit, uint64_t address);
/* The same if it has a name; it then has an id and a layer too. */
struct jit_code *jit_process_find_named(struct jit_process *jit, uint64_t address);

/* For a stand-in with a sample's @time: false until the runtime has had time to tell of that
 * moment. Then @code is the named code at @address, or NULL. It is good until the next change. */
bool jit_process_recall(const struct jit_process *jit, uint64_t address, uint64_t time,
			const struct jit_code **code);

/* Gives @frame, which lies at @address, the code that names it. */
void jit_process_locate(struct jit_process *jit, uint64_t address, struct frame *frame);

/* Unless @frame has a name, makes it the one that stands for all of an interpreter's own code. */
void jit_process_claim_frame(struct jit_process *jit, const char *name, struct frame *frame);

/* Whether the perf map has named @code, and the jitdump may yet give its lines. V8 holds back
 * megabytes of that. */
bool jit_process_awaits_lines(const struct jit_process *jit, const struct jit_code *code);

/* Whether anything tells of its code: an agent, a perf map, a jitdump file or a rundown. */
bool jit_process_has_source(const struct jit_process *jit);
