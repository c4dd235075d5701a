/* An address in code, free of the process that ran it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct image;
struct managed_function;

enum frame_kind { FRAME_NATIVE, FRAME_KERNEL, FRAME_JIT, FRAME_INTERPRETED };

/* The offset of a kernel frame that stands for the outer ones, which the kernel has left out. */
#define KERNEL_FRAMES_LEFT_OUT 1

/* Room for the sink to remember under which number it has written a thing. Zero at first. */
struct sink_memo {
	uint32_t epoch, id, version;
};

struct frame {
	/* NULL for all kinds but FRAME_NATIVE. */
	struct image *image;
	/* Lies inside an instruction: a caller's is its return address less one. It is a file
	 * address in a readable image, a file offset in another, and else the address itself.
	 * For FRAME_INTERPRETED it is a hash of the function and the line. */
	uint64_t offset;
	enum frame_kind kind;
	union {
		/* The id of the compiled code that names it, as jit_store_code() takes it; or 0. */
		uint32_t code;
		/* For FRAME_INTERPRETED; 0 where unknown. */
		uint32_t line;
	};
	union {
		/* For FRAME_INTERPRETED. Its stack holds a reference. */
		struct managed_function *function;
		/* For other user code: the low half of its stack pointer, where that is known. */
		uint32_t sp;
	};
};

static inline bool frame_has_sp(const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE || frame->kind == FRAME_JIT;
}

static inline bool frame_equal(const struct frame *a, const struct frame *b)
{
	return a->offset == b->offset && a->image == b->image && a->kind == b->kind &&
	       a->code == b->code;
}
