/* access.h for a process that only a reader can look into (stacks/target/closed_memory.h). The
 * reader finds the engine's file and layout itself, and takes neither from the worker. */
#pragma once

#include "stacks/runtimes/engine/access.h"
#include "stacks/target/process.h"

/* Room that all accesses of one thread share. It is freed with g_free(), as they are. */
union closed_messages *closed_messages_new(void);

/* @bias is that of a mapping of @file. The arguments must outlive it. */
struct closed_access *closed_access_new(union closed_messages *messages, struct process *process,
					struct runtime_file *file, uint64_t bias);

/* Without a sound answer, these give LAYOUT_NOT_YET, ENGINE_LOST and NULL. */
enum layout_search closed_access_find_layout(struct closed_access *access,
					     struct engine_instance *instance,
					     const char **problem);
enum engine_step closed_access_run(struct closed_access *access, struct engine_run *run,
				   struct target_memory *stack, struct stepped_frame *frames);
const struct engine_site *closed_access_name(struct closed_access *access,
					     const struct engine_frame *frame, uint64_t time);

/* The reader's side. */
struct served_engine {
	struct engine_access *access;
	uint64_t load_offset;
	bool has_layout;
};

/* @answer has READER_MESSAGE_SIZE bytes. Gives its size; 0 for a bad question. */
size_t closed_access_answer(struct served_engine *engine, const void *question, size_t size,
			    void *answer);

/* A site as it travels. The first gives its size, or 0 where it does not fit. The second takes
 * untrusted bytes, to which the texts of @site then point. */
size_t engine_site_pack(const struct engine_site *site, uint8_t *to, size_t room);
bool engine_site_unpack(const uint8_t *from, size_t size, struct engine_site *site);
