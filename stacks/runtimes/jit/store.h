/* The compiled code of all of a recording's processes, and the ids by which frames refer to it. */
#pragma once

#include "base/notes.h"
#include "stacks/runtimes/jit/process.h"
#include "stacks/target/process_table.h"

struct jit_store {
	struct process_table *table;
	struct notes *notes;
	/* Of the recording; 0 until it starts. */
	uint64_t start_time;
	/* Processes are asked for their names, where their runtime can be. */
	bool asks_runtimes;

	struct process_watcher watcher;
	/* Of struct jit_process by number, and of struct jit_code by id. */
	GHashTable *processes, *codes;
	/* Of struct jit_code that has left its map, in that order. Stacks may still refer to it. */
	GQueue retired;
	uint32_t last_number;
	uint64_t tick_time;
};

struct jit_store *jit_store_new(struct process_table *table, struct notes *notes);
/* Before the process table goes. */
void jit_store_free(struct jit_store *store);

/* What is known of @process's compiled code; at first, nothing. It is also `process->jit`, and
 * lives until some seconds after the process table has forgotten the process. */
struct jit_process *jit_store_open(struct jit_store *store, struct process *process);

/* By a frame's `code`; NULL for 0, and once the code has been gone for some seconds. Code without a
 * name stands for whatever its process may yet tell of. */
const struct jit_code *jit_store_code(const struct jit_store *store, uint32_t id);
/* By its number; NULL once the process has been gone for some seconds. */
struct jit_process *jit_store_process(const struct jit_store *store, uint32_t number);

/* Reads the files of processes that lack names, and frees what has long been gone. */
void jit_store_tick(struct jit_store *store, uint64_t now);
/* After the last sample: reads what the files still hold. */
void jit_store_finish(struct jit_store *store);

/* For jit_process.c. The last takes over code that has left its map. */
uint32_t jit_store_new_number(struct jit_store *store);
void jit_store_register(struct jit_store *store, const struct jit_process *jit,
			struct jit_code *code);
void jit_store_retire(struct jit_store *store, struct jit_code *code);
