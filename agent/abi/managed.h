/* A runtime's own frames, which the agent adds to a stack's bytes for a recording that has asked
 * for them. They come last: the codes, then the frames, then a struct abi_managed. */
#pragma once

#include "agent/abi/layout.h"

#define ABI_MANAGED_DEPTH 8192

/* As struct managed_frame. */
struct abi_managed_frame {
	uint64_t identity, sp;
	int32_t position;
	uint32_t address;
};

#define ABI_CODE_PARTS 3

/* A function that the recording has not been told of in this `names_epoch`. The bytes of its name,
 * its file and its line table follow, each padded. */
struct abi_managed_code {
	uint64_t identity;
	int32_t first_line;
	struct abi_code_part {
		/* The true size, and how much of it follows. */
		uint32_t size, sent;
		/* Bytes for each character; 0 where it could not be read. */
		uint32_t width;
	} parts[ABI_CODE_PARTS];
};

/* As struct managed_thread. */
struct abi_managed {
	uint64_t anchor, lock_start;
	uint32_t codes_size, frame_count;
	uint16_t lock_size, kind, version;
	uint8_t end;
	uint8_t flags;
	uint64_t seal;
};

#define ABI_HOLDS_LOCK 1
#define ABI_IS_COLLECTING 2
#define ABI_MAY_BE_ANOTHERS 4

/* No other stack ends in this word. */
static inline uint64_t abi_managed_seal(const struct abi_stack *stack)
{
	return abi_goroutine_seal(stack) ^ UINT64_C(0x5c1e97d3a8460bf2);
}

_Static_assert(sizeof(struct abi_managed_frame) == 24, "the layout is frozen");
_Static_assert(sizeof(struct abi_managed_code) == 48, "the layout is frozen");
_Static_assert(sizeof(struct abi_managed) == 40, "the layout is frozen");
