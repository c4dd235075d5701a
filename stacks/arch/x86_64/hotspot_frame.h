/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The shapes of HotSpot's frames and calls. BPF and the host both compile this. */
#pragma once

#include "arch/hotspot_decode.h"
#include "arch/step.h"

/* An interpreted frame, in words down from its frame pointer. Java 8 has no slot for the class's
 * mirror, so its last three lie one word higher. */
#define HOTSPOT_CALLER_SP_SLOT 1
#define HOTSPOT_LAST_SP_SLOT 2
#define HOTSPOT_METHOD_SLOT 3
#define HOTSPOT_POOL_CACHE_SLOT 6
#define HOTSPOT_BYTECODE_SLOT 8
#define HOTSPOT_FIXED_SLOTS 9

#define HOTSPOT_METHOD_REGISTER REGISTER_BX
/* It holds the caller's stack pointer until the frame has that, and then the bytecode's address. */
#define HOTSPOT_CALLER_SP_REGISTER REGISTER_R13
#define HOTSPOT_BYTECODE_REGISTER REGISTER_R13

/* The stub through which the JVM calls Java code: the bytes of its code before its return address
 * and of its frame, at most and at least. */
#define HOTSPOT_CALL_STUB_BEFORE 256
#define HOTSPOT_CALL_STUB_FRAME 96

/* push %rax; push %rbp; mov %rsp,%rbp, then push %r13: how the interpreter begins a frame. */
#define HOTSPOT_FRAME_START "\x50\x55\x48\x8b\xec"
#define HOTSPOT_FRAME_START_SEQUEL "\x41\x55"

enum hotspot_base { HOTSPOT_NO_BASE, HOTSPOT_FROM_SP, HOTSPOT_FROM_FP };

#define HOTSPOT_NO_SLOT INT16_MIN
#define HOTSPOT_NO_REGISTER 0xf
#define HOTSPOT_LARGEST_FRAME 0x3fff

/* Slots count words from the base. */
struct hotspot_rule {
	/* Without a slot, the frame pointer is the caller's already. */
	int16_t return_slot, fp_slot, caller_sp;
	uint8_t base;
	/* Each an enum register_number, which takes the place of the slot. */
	uint8_t return_register : 4, sp_register : 4;
};

/* For a frame of @words that ends with the frame pointer and the return address. */
READER_INLINE struct hotspot_rule hotspot_frame_rule(enum hotspot_base base, int32_t words)
{
	return (struct hotspot_rule){ words - 1, words - 2,	      words,
				      base,	 HOTSPOT_NO_REGISTER, HOTSPOT_NO_REGISTER };
}

/* The frame pointer that an interpreted frame had, which the code of @rule has just removed; or 0.
 * The frame lies below @sp until that is given back to the caller. */
READER_INLINE uint64_t hotspot_removed_frame(const struct hotspot_rule *rule, uint64_t sp)
{
	if (rule->sp_register == HOTSPOT_NO_REGISTER)
		return 0;
	return sp - (rule->return_register == HOTSPOT_NO_REGISTER ? 8 : 16);
}

/* Whether a frame can stand at the code's address while another runs: behind a call, or at a poll
 * that the JVM has turned into one. */
READER_INLINE bool hotspot_follows_call(const struct hotspot_code *code)
{
	return may_end_in_call(hotspot_code_word(code, HOTSPOT_CODE_BEFORE - 8));
}

READER_INLINE bool hotspot_is_at_poll(const struct hotspot_code *code)
{
	/* test %eax,(ANY) */
	uint64_t word = hotspot_code_word(code, HOTSPOT_CODE_BEFORE);
	return (word & 0xb8ff) == 0x0085 || (word & 0xb8fffe) == 0x008540;
}

/* How far from the code's @address the call before it goes; 0 where that is not plain. */
READER_INLINE int32_t hotspot_call_distance(const struct hotspot_code *code, uint64_t address)
{
	uint64_t last = hotspot_code_word(code, HOTSPOT_CODE_BEFORE - 8);
	/* mov $N,%r10; call *%r10 */
	if (last >> 40 == 0xd2ff41) {
		int64_t distance = hotspot_code_word(code, HOTSPOT_CODE_BEFORE - 11) - address;
		return distance == (int32_t)distance ? distance : 0;
	}
	return (last >> 24 & 0xff) == 0xe8 ? (int32_t)(last >> 32) : 0;
}
