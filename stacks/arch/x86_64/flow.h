/* Where control goes after an instruction. */
#pragma once

#include "arch/instruction.h"

enum flow_kind {
	FLOW_GOES_ON,
	FLOW_CALLS,
	FLOW_JUMPS,
	FLOW_MAY_JUMP,
	FLOW_RETURNS,
	/* It stops, or goes where the instruction does not tell; or this is no instruction. */
	FLOW_UNKNOWN,
};

struct flow {
	enum flow_kind kind;
	/* 0 for bytes that are no instruction. */
	uint32_t size;
	/* How far a jump's target lies behind the instruction's end. */
	int32_t distance;
};

/* @available need not be more than LONGEST_INSTRUCTION. */
static inline struct flow flow_decode(const uint8_t *code, size_t available)
{
	struct instruction found;
	if (!instruction_decode(code, available, &found))
		return (struct flow){ .kind = FLOW_UNKNOWN };
	enum flow_kind kind = is_call(&found)			  ? FLOW_CALLS
			      : found.kind == INSTRUCTION_JUMP	  ? FLOW_JUMPS
			      : found.kind == INSTRUCTION_JUMP_IF ? FLOW_MAY_JUMP
			      : found.kind == INSTRUCTION_RETURN  ? FLOW_RETURNS
			      : ends_flow(&found)		  ? FLOW_UNKNOWN
								  : FLOW_GOES_ON;
	return (struct flow){ kind, found.size, found.amount };
}
