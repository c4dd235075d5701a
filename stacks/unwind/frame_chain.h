/* Goes on where a stack leaves its copy, by the return addresses that the kernel found along the
 * frame pointers. Only frames that are proved to be links of that chain are followed. */
#pragma once

#include "stacks/unwind/walk.h"

/* Adds to the @count @frames of a walk that began with @first_fp and could not leave @cursor.
 * @rich_slot is the @slot of cfi_step(), where the last frame's rule is RULE_RICH. */
enum walk_end frame_chain_continue(const struct walk *walk, uint64_t first_fp,
				   const struct cursor *cursor, uint64_t rich_slot,
				   struct frame *frames, uint32_t room, uint32_t *count);
