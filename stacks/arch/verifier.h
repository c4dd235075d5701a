/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What code needs for the BPF verifier's sake, where the host compiles it too. */
#pragma once

#include <stdint.h>

#ifdef __bpf__
/* The time to load a program grows with its size. A global function is there once, but cannot
 * be given a source. */
#define PURE_READER_FUNCTION __attribute__((noinline))
#define READER_INLINE static inline __attribute__((always_inline))
#else
#define PURE_READER_FUNCTION static inline
#define READER_INLINE static inline
#endif

/* Linux 6.1 sees the bound only on the very register that is used. */
READER_INLINE uint64_t at_most(uint64_t value, uint64_t limit)
{
	__asm__("" : "+r"(value));
	if (value > limit)
		value = limit;
	__asm__("" : "+r"(value));
	return value;
}
