/* The runtimes' files and functions that one recording has met. It belongs to one thread. */
#pragma once

#include "base/notes.h"
#include "stacks/runtimes/managed/function.h"
#include "stacks/runtimes/managed/source.h"

/* Fills in the name and the reader of the runtime that @image holds, and calls its detect(). */
typedef bool runtime_detector(struct image *image, struct runtime_file *file);

struct managed_store;

struct managed_store *managed_store_new(runtime_detector *detect);
void managed_store_free(struct managed_store *store);

/* NULL unless @image holds a runtime. Lives as long as @store. */
struct runtime_file *managed_store_file(struct managed_store *store, struct image *image);

/* What the user can do about a file that cannot be read. */
const char *runtime_file_cure(const struct runtime_file *file);
/* Says once for each file why it cannot be read. */
void runtime_file_note_problem(struct runtime_file *file, const char *problem, struct notes *notes);

/* Keeps the code that a walk has just read, with @lines_size bytes of its line table in their room.
 * What it lacks is read from @live, if the code is still there. */
void managed_store_add(struct managed_store *store, const struct managed_reader *reader,
		       const struct managed_walk *walk, size_t lines_size,
		       struct target_memory *live);
/* The same for @code that no walk has read, with the first @lines_size bytes of its table. */
void managed_store_add_copy(struct managed_store *store, const struct managed_reader *reader,
			    uint16_t version, const struct managed_code *code, const uint8_t *lines,
			    size_t lines_size);
/* NULL for code that is not known, or has no name. Good until managed_store_age(). */
struct managed_function *managed_store_find(struct managed_store *store, uint64_t identity);

enum managed_marker { MARKER_MISSING, MARKER_COLLECTION, MANAGED_MARKERS };

struct managed_function *managed_store_marker(struct managed_store *store,
					      const struct managed_reader *reader,
					      enum managed_marker marker);

/* Call it between drains. Once the store has grown enough, it starts a new generation, and keeps
 * only the functions that were added or found in the last one. */
void managed_store_age(struct managed_store *store);
uint32_t managed_store_generation(const struct managed_store *store);

/* Reads a thread that stands still, and keeps its functions. @walk has its instance, its thread
 * pointer or else @own_tid, its sp and its process's salt. Fills at most @room of @frames. */
void managed_store_read_thread(struct managed_store *store, const struct managed_reader *reader,
			       struct managed_walk *walk, struct target_memory *memory,
			       pid_t own_tid, struct managed_frame *frames, uint32_t room);
