/* All that follows the pointers of an engine's process. What goes in and out is plain data. */
#pragma once

#include "stacks/runtimes/engine/code.h"
#include "stacks/runtimes/engine/reader.h"

/* What all accesses of one thread share. */
struct engine_commons;

struct engine_commons *engine_commons_new(void);
void engine_commons_free(struct engine_commons *commons);

struct engine_access;

/* The arguments must outlive it. */
struct engine_access *engine_access_new(struct engine_commons *commons, struct runtime_file *file,
					uint64_t load_offset, struct target_memory *memory);
void engine_access_free(struct engine_access *access);

/* From now on a step is taken only from an address that @is_code accepts. Others are foreign. */
void engine_access_confine(struct engine_access *access, bool (*is_code)(void *, uint64_t),
			   void *data);

/* The other two need it to have said LAYOUT_FOUND. */
enum layout_search engine_access_find_layout(struct engine_access *access,
					     struct engine_instance *instance,
					     const char **problem);

struct stepped_frame {
	struct engine_frame raw;
	/* Lies inside an instruction. */
	uint64_t address;
	uint64_t sp;
};

/* Steps from a cursor until the code is no longer the engine's. */
struct engine_run {
	/* Nothing that was read before its time is used. */
	struct engine_sample sample;
	struct engine_code code;
	/* As in struct engine_walk. The run moves the cursor, and counts its steps. */
	struct cursor cursor;
	uint64_t file_address;
	bool has_registers;
	uint32_t steps;

	uint32_t room, count;
};

/* Fills @run->count of @frames, and returns what the last step has said. That is ENGINE_STEPPED
 * where it has left the engine's code, and ENGINE_GOES_ON where there was no more room. */
enum engine_step engine_access_run(struct engine_access *access, struct engine_run *run,
				   struct target_memory *stack, struct stepped_frame *frames);

/* NULL where @frame's objects are no longer what they were at @time, which is as in a run. Good
 * until the next call. */
const struct engine_site *engine_access_name(struct engine_access *access,
					     const struct engine_frame *frame, uint64_t time);
