/* Tells the frames of a runtime's main loop and of its garbage collector, with no symbol table. */
#pragma once

#include "stacks/frame.h"
#include "stacks/runtimes/managed/reader.h"
#include "stacks/unwind/rule_table.h"

/* From now on, also tells the parts that the compiler has moved out of the loop. The first call
 * reads all of its instructions. */
void main_loop_find_parts(struct runtime_file *file, struct rule_store *rules);
/* Until this, no frame is the collector's. */
void collector_find(struct runtime_file *file, struct rule_store *rules);

static inline bool parts_hold(const GArray *parts, uint64_t address)
{
	for (guint i = 0; parts && i < parts->len; i++) {
		const struct range *part = &g_array_index(parts, struct range, i);
		if (address - part->start < part->size)
			return true;
	}
	return false;
}

static inline bool main_loop_holds(const struct runtime_file *file, const struct frame *frame)
{
	return frame->image == file->image && (frame->offset - file->loop.start < file->loop.size ||
					       parts_hold(file->loop_parts, frame->offset));
}

static inline bool collector_holds(const struct runtime_file *file, const struct frame *frame)
{
	return frame->image == file->image && parts_hold(file->collector, frame->offset);
}
