/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The compact unwind rule and the state of a walk. BPF and the host both compile this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/machine.h"

/* A file's rules are compiled a chunk of code at a time, when a stack first passes through it. */
#define RULE_CHUNK_SHIFT 11
#define RULE_CHUNK_SIZE (1u << RULE_CHUNK_SHIFT)

/* The CFA is the caller's stack pointer. Unless a kind says otherwise, the return address lies
 * where the architecture's frames keep it. */
enum rule_kind {
	/* No unwind information: the host reads the instructions. */
	RULE_NONE,
	RULE_CFA_FROM_SP,
	RULE_CFA_FROM_FP,
	/* A guess that the code keeps a frame pointer, so its step is checked. */
	RULE_FRAME_POINTER,
	/* The kernel's signal frame. */
	RULE_SIGNAL,
	RULE_ROOT,
	/* Too rich for this form: the host asks libdw. */
	RULE_RICH,
	/* As RULE_CFA_FROM_SP, but fp_slot counts words up from the stack pointer, without a sign.
	 */
	RULE_LARGE_FRAME,
	/* As RULE_FRAME_POINTER, but the caller's stack pointer is kept in the word below. */
	RULE_SAVED_SP,
	/* The CFA may lie on another stack. The high half of cfa_offset leads from the stack
	 * pointer to a saved one, or to a pointer to that; the low half leads on from there. */
	RULE_CFA_INDIRECT,
	RULE_CFA_TWICE_INDIRECT,
	/* Only with a link register, and else as RULE_CFA_FROM_SP. The return address is still in
	 * that register; or it is saved without the frame pointer, and fp_slot tells where. */
	RULE_RETURN_IN_LINK,
	RULE_RETURN_IN_SLOT,

	/* The rest are Go's. Their cfa_offset is that of the frame on its goroutine's stack. */
	/* On the thread's own stack, and will return to the goroutine's or resume that. fp_slot is
	 * the word at which the runtime's record of the thread names the goroutine. */
	RULE_GO_SYSTEM_STACK,
	RULE_GO_MORE_STACK,
	/* A call of C code. The way back is kept fp_slot words up from the stack pointer. */
	RULE_GO_C_CALL,
	/* The frame pointer has stayed on the stack that was left. */
	RULE_GO_FRAME_POINTER,
	/* A plain frame, whose callers have given their goroutine up. */
	RULE_GO_SCHEDULER,
	/* A plain frame, put by a signal's handler onto an instruction that is no call. */
	RULE_GO_INTERRUPT,
	/* Nothing tells the caller. */
	RULE_GO_BETWEEN_STACKS,
};

struct rule {
	int32_t cfa_offset;
	/* The first byte of its chunk that it covers. It holds until the next rule starts. */
	uint16_t start;
	/* The caller's frame pointer lies this many words from the CFA; 0: it is unchanged. */
	int8_t fp_slot;
	uint8_t kind;
};

_Static_assert(sizeof(struct rule) == 8, "a rule fills one slot of the BPF tables");

enum walk_end {
	WALK_GOES_ON,
	WALK_REACHED_ROOT,
	WALK_NO_RULE,
	WALK_UNREADABLE,
	WALK_TOO_DEEP,
	WALK_NO_MAPPING,
	WALK_NO_REGISTER,
};

struct cursor {
	uint64_t ip, sp, fp;
	/* ip is a return address, not an interrupted instruction. */
	bool is_caller;
	bool fp_is_known;
	/* Known only where is_caller is false. */
	struct link_register link;
};

/* A call may be a function's last instruction, so a caller is looked up inside that call. */
static inline uint64_t cursor_address(const struct cursor *cursor)
{
	return cursor->ip - cursor->is_caller;
}

static inline bool rule_is_indirect(struct rule rule)
{
	return rule.kind == RULE_CFA_INDIRECT || rule.kind == RULE_CFA_TWICE_INDIRECT;
}

static inline bool rule_is_for_runtime(struct rule rule)
{
	return rule.kind >= RULE_GO_SYSTEM_STACK;
}

/* What @rule does, wherever it starts. */
static inline uint64_t rule_meaning(struct rule rule)
{
	return (uint32_t)rule.cfa_offset | (uint64_t)(uint8_t)rule.fp_slot << 32 |
	       (uint64_t)rule.kind << 40;
}

/* Sums up the rules of a walk, so that the host can tell whether it would have used the same. */
static inline uint64_t rule_hash(uint64_t hash, struct rule rule)
{
	return (hash ^ hash >> 29 ^ rule_meaning(rule)) * 0x9e3779b97f4a7c15ull;
}
