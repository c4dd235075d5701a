/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Frames as a source finds them, packed into words. BPF and the host both compile this.
 *
 * A native frame is one word, its address. Any other is three: a mark, its kind and its sp, then
 * its object, then its position. */
#pragma once

#include <stdbool.h>

#include "stacks/frame.h"

/* The top four bits, which no address of code has. The kind has the next four. */
#define RAW_FRAME_MARK 0x8ull
#define RAW_FRAME_WORDS 3

struct raw_frame {
	enum frame_kind kind;
	/* The runtime's record of the code; 0 for a native frame. */
	uint64_t object;
	/* Where it stands, in its runtime's terms. A native one's lies inside its instruction. */
	uint64_t position;
	/* An address in the native frame that runs it; 0 for a native frame. */
	uint64_t sp;
};

/* Innermost first. */
struct raw_frames {
	const uint64_t *words;
	uint32_t size;
};

/* Returns how many of @words it has used. */
static inline uint32_t raw_frame_pack(struct raw_frame frame, uint64_t words[RAW_FRAME_WORDS])
{
	words[0] = frame.position;
	if (frame.kind == FRAME_NATIVE)
		return 1;
	words[0] = RAW_FRAME_MARK << 60 | (uint64_t)frame.kind << 56 | frame.sp << 8 >> 8;
	words[1] = frame.object;
	words[2] = frame.position;
	return RAW_FRAME_WORDS;
}

/* Takes the first of @frames; false after the last. */
static inline bool raw_frames_take(struct raw_frames *frames, struct raw_frame *frame)
{
	if (!frames->size)
		return false;
	const uint64_t *words = frames->words;
	uint32_t used = words[0] >> 60 == RAW_FRAME_MARK && frames->size >= RAW_FRAME_WORDS
				? RAW_FRAME_WORDS
				: 1;
	*frame = used == 1 ? (struct raw_frame){ FRAME_NATIVE, .position = words[0] }
			   : (struct raw_frame){ words[0] >> 56 & 0xf, words[1], words[2],
						 words[0] << 8 >> 8 };
	*frames = (struct raw_frames){ words + used, frames->size - used };
	return true;
}
