/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step from a frame to its caller. BPF and the host both compile this. */
#pragma once

#include "stacks/arch/registers.h"
#include "stacks/unwind/rule.h"

/* Where the kernel's ucontext keeps them, from the trampoline's stack pointer. */
#define SIGNAL_FRAME_FP 120
#define SIGNAL_FRAME_SP 160
#define SIGNAL_FRAME_IP 168

/* Code may keep data this far below its stack pointer. */
#define RED_ZONE_SIZE 128
/* A guessed frame pointer further than this from the stack pointer is taken for data. */
#define LARGEST_GUESSED_FRAME (1u << 20)

typedef bool word_reader(void *memory, uint64_t address, uint64_t *word);

/* BPF has no indirect calls, so the reader must be known where these are compiled. */
#define STEP_INLINE static inline __attribute__((always_inline))

/* Nothing is mapped in the lowest page, nor above 2^56. */
STEP_INLINE bool may_be_address(uint64_t word)
{
	return (word - 0x1000) >> 56 == 0;
}

STEP_INLINE struct cursor cursor_from_registers(const struct registers *registers, bool is_caller)
{
	return (struct cursor){
		.ip = registers->values[REGISTER_IP],
		.sp = registers->values[REGISTER_SP],
		.fp = registers->values[REGISTER_FP],
		.is_caller = is_caller,
		.fp_is_known = register_is_known(registers, REGISTER_FP),
	};
}

/* Sets those of @registers that @cursor knows. */
STEP_INLINE void cursor_to_registers(const struct cursor *cursor, struct registers *registers)
{
	register_set(registers, REGISTER_IP, cursor->ip);
	register_set(registers, REGISTER_SP, cursor->sp);
	if (cursor->fp_is_known)
		register_set(registers, REGISTER_FP, cursor->fp);
}

/* Where the frame that ends at @cfa keeps its return address. */
STEP_INLINE uint64_t return_slot(uint64_t cfa, struct rule rule)
{
	return cfa - 8;
}

/* Whether the eight @bytes of code end in a direct call, or in one of the usual indirect ones. */
STEP_INLINE bool may_end_in_call(uint64_t bytes)
{
	return (bytes >> 24 & 0xff) == 0xe8 || (bytes >> 48 & 0x38ff) == 0x10ff ||
	       (bytes >> 40 & 0x38ff) == 0x10ff || (bytes >> 16 & 0x38ff) == 0x10ff;
}

STEP_INLINE enum walk_end step_over_signal(struct cursor *cursor, word_reader *read, void *memory)
{
	uint64_t fp, sp, ip;
	if (!read(memory, cursor->sp + SIGNAL_FRAME_FP, &fp) ||
	    !read(memory, cursor->sp + SIGNAL_FRAME_SP, &sp) ||
	    !read(memory, cursor->sp + SIGNAL_FRAME_IP, &ip))
		return WALK_UNREADABLE;
	*cursor = (struct cursor){ .ip = ip, .sp = sp, .fp = fp, .fp_is_known = true };
	return WALK_GOES_ON;
}

/* Moves @cursor to its caller, or leaves it alone and says why not. */
STEP_INLINE enum walk_end step_by_rule(struct cursor *cursor, struct rule rule, word_reader *read,
				       void *memory)
{
	if (rule.kind == RULE_ROOT)
		return WALK_REACHED_ROOT;
	if (rule.kind == RULE_SIGNAL)
		return step_over_signal(cursor, read, memory);
	if (rule.kind == RULE_NONE || rule.kind == RULE_RICH)
		return WALK_NO_RULE;

	uint64_t base = cursor->sp;
	bool is_indirect = rule_is_indirect(rule);
	if (is_indirect) {
		if (!read(memory, base + (rule.cfa_offset >> 16), &base) ||
		    (rule.kind == RULE_CFA_TWICE_INDIRECT && !read(memory, base, &base)))
			return WALK_UNREADABLE;
		rule.cfa_offset &= UINT16_MAX;
	} else if (rule.kind != RULE_CFA_FROM_SP && rule.kind != RULE_LARGE_FRAME) {
		if (!cursor->fp_is_known)
			return WALK_NO_REGISTER;
		base = cursor->fp;
	}
	if ((rule.kind == RULE_FRAME_POINTER || rule.kind == RULE_SAVED_SP) &&
	    (base % 8 || base - cursor->sp > LARGEST_GUESSED_FRAME))
		return WALK_NO_RULE;

	uint64_t cfa = base + rule.cfa_offset;
	uint64_t fp = cursor->fp, ip;
	bool fp_is_known = cursor->fp_is_known;
	if (rule.fp_slot || rule.kind == RULE_LARGE_FRAME) {
		uint64_t slot = rule.kind == RULE_LARGE_FRAME
					? base + (uint64_t)(uint8_t)rule.fp_slot * 8
					: cfa + (int64_t)rule.fp_slot * 8;
		if (read(memory, slot, &fp))
			fp_is_known = true;
		/* Compilers leave the rule in force after an epilogue has popped the slot. */
		else if (slot >= cursor->sp)
			return WALK_UNREADABLE;
	}
	if (!read(memory, return_slot(cfa, rule), &ip))
		return WALK_UNREADABLE;
	/* The host needs this frame to tell whether it is the first of its stack. */
	if (!may_be_address(ip))
		return is_indirect ? WALK_NO_RULE : WALK_NO_MAPPING;
	if (rule.kind == RULE_SAVED_SP &&
	    (!read(memory, base - 8, &cfa) || cfa - base - 16 > LARGEST_GUESSED_FRAME))
		return WALK_NO_RULE;

	*cursor = (struct cursor){
		.ip = ip, .sp = cfa, .fp = fp, .is_caller = true, .fp_is_known = fp_is_known
	};
	return WALK_GOES_ON;
}

STEP_INLINE struct rule function_entry_rule(void)
{
	return (struct rule){ .kind = RULE_CFA_FROM_SP, .cfa_offset = 8 };
}

STEP_INLINE bool rule_has_no_frame(struct rule rule)
{
	return rule.kind == RULE_CFA_FROM_SP && rule.cfa_offset == 8;
}

/* The @nth word that may be the return address while a function has not set its frame pointer:
 * before `push %rbp`, just after it, and after `pop %rbp`. WALK_NO_RULE after the last. */
STEP_INLINE enum walk_end read_frameless_return(const struct cursor *cursor, unsigned nth,
						word_reader *read, void *memory, uint64_t *ip)
{
	uint64_t slot = cursor->sp + nth * 8;
	if (nth > 1 || slot == cursor->fp)
		return WALK_NO_RULE;
	return read(memory, slot, ip) ? WALK_GOES_ON : WALK_UNREADABLE;
}

STEP_INLINE struct rule frame_pointer_rule(void)
{
	return (struct rule){ .kind = RULE_FRAME_POINTER, .cfa_offset = 16, .fp_slot = -2 };
}

STEP_INLINE struct rule saved_sp_rule(void)
{
	return (struct rule){ .kind = RULE_SAVED_SP, .cfa_offset = 16, .fp_slot = -2 };
}

/* For a frame that keeps the caller's frame pointer @fp_offset bytes above the stack pointer. */
STEP_INLINE struct rule large_frame_rule(int32_t cfa_offset, int64_t fp_offset)
{
	if (fp_offset < 0 || fp_offset % 8 || fp_offset / 8 > UINT8_MAX)
		return (struct rule){ .kind = RULE_NONE };
	return (struct rule){ .kind = RULE_LARGE_FRAME,
			      .cfa_offset = cfa_offset,
			      .fp_slot = (int8_t)(fp_offset / 8) };
}
