/* The frame that is to blame for a crash under an interpreter. */
#pragma once

#include "daemon/snapshot/named_frames.h"

struct culprit {
	/* Its index, and which of its lines. */
	size_t frame;
	uint32_t level;
};

/* The innermost function of an extension or a library that the innermost interpreted frame has
 * called; failing that, the innermost interpreted function that is most the user's own. @frames
 * are named, innermost first. False where there is neither, as in any stack of a native program. */
bool culprit_find(const struct named_frame *const *frames, size_t count, struct culprit *culprit);

/* False for a stub, and for native code. */
bool is_interpreted_function(const struct named_frame *named);
/* The index of the innermost such frame, or @count. */
size_t first_interpreted_frame(const struct named_frame *const *frames, size_t count);
