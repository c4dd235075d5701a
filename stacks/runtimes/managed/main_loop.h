/* Tells the frames of the function that runs a runtime's managed frames, with no symbol table. */
#pragma once

#include "stacks/frame.h"
#include "stacks/runtimes/managed/reader.h"
#include "stacks/unwind/rule_table.h"

/* From now on, also tells the parts that the compiler has moved out of it. The first call reads
 * all of its instructions. */
void main_loop_find_parts(struct runtime_file *file, struct rule_store *rules);

static inline bool main_loop_holds(const struct runtime_file *file, const struct frame *frame)
{
	if (frame->image != file->image)
		return false;
	for (guint i = 0; file->loop_parts && i < file->loop_parts->len; i++) {
		const struct range *part = &g_array_index(file->loop_parts, struct range, i);
		if (frame->offset - part->start < part->size)
			return true;
	}
	return frame->offset - file->loop.start < file->loop.size;
}
