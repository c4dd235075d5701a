/* Goes on where Go has changed to a stack that was not copied, by the chain of frame pointers that
 * the kernel followed at the sample. Only frames that are known to be links of it are taken. */
#pragma once

#include "stacks/unwind/walk.h"

/* Adds to the @count @frames of a walk that began with @first_fp and could not leave @cursor. */
enum walk_end go_chain_continue(const struct walk *walk, uint64_t first_fp,
				const struct cursor *cursor, struct frame *frames, uint32_t room,
				uint32_t *count);
