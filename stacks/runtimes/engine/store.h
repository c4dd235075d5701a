/* The engines that one recording has met, and the names of their frames. It belongs to one thread.
 */
#pragma once

#include "base/notes.h"
#include "stacks/runtimes/engine/access.h"
#include "stacks/runtimes/managed/store.h"
#include "stacks/target/process_table.h"

/* One process's. */
struct engine {
	struct engine_store *store;
	/* A reference. */
	struct process *process;
	struct runtime_file *file;
	struct engine_access *access;
	/* Unless NULL, it stands in for that. */
	struct closed_access *closed;
	/* Where the code of that file starts in the process. */
	uint64_t code_start;
	enum layout_search layout;
	uint64_t next_search_time;
	/* Sets its sites' keys apart. */
	uint64_t salt;
	/* That of the last site which had one. */
	struct site_span span;

	/* Once the layout is found. The version rises with each change of these. */
	struct engine_instance instance;
	struct engine_code code;
	uint32_t version;
};

struct engine_store;

/* The arguments must outlive it. */
struct engine_store *engine_store_new(struct process_table *table, struct managed_store *managed,
				      struct notes *notes);
void engine_store_free(struct engine_store *store);

/* Gives @process its engine, unless it has one. A mapping of @file has been resolved. */
void engine_store_add(struct engine_store *store, struct process *process,
		      struct runtime_file *file);
/* Of struct engine. Good until the next change. */
const GPtrArray *engine_store_list(const struct engine_store *store);

/* Call it between drains: it drops the engines of forgotten processes, and old names. Returns how
 * soon the next drain should follow, while the processes still hold what their samples need; or 0.
 */
uint64_t engine_store_tick(struct engine_store *store, uint64_t now);
/* An engine may be about to start, and be gone before the usual next drain. */
void engine_store_expect(struct engine_store *store);

#define ENGINE_REFUSAL                                                                             \
	"profd may not read its memory, as under Yama.\nRun with sudo or through the service, or " \
	"start it with `profd record`."

/* Whether the kernel closes its process's memory to profd. */
bool engine_is_refused(const struct engine *engine);
/* Whether its layout is known. Unless that is settled, it is looked for now and then. */
bool engine_is_ready(struct engine *engine);
/* Whether @frame, as process_locate() gives it, is in code that its reader may step through. */
bool engine_may_own(const struct engine *engine, const struct frame *frame);
/* Finds its code anew, among its process's mappings. */
void engine_update_code(struct engine *engine);

/* As engine_access_run(), with the engine's code. The frames are good until the next run. */
enum engine_step engine_run(struct engine *engine, struct engine_run *run,
			    struct target_memory *stack, const struct stepped_frame **frames);
/* A running thread has needed such a run, so the drains follow each other soon for a while. */
void engine_hurry(struct engine *engine);
/* For a frame with an identity, and @time as in a run. One that cannot be named gives the marker
 * for missing frames. The result borrows a function, which is good until the next tick. */
struct frame engine_name(struct engine *engine, const struct engine_frame *raw, uint64_t time);
