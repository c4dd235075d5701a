/* Unwind facts read from the instructions, for code whose CFI is missing or not enough. */
#pragma once

#include <stddef.h>

#include "stacks/unwind/rule.h"

/* Code to read, from a file or from anywhere else, with what is known about it already. */
struct code {
	/* The bytes at @address and how many follow; NULL where there is no code. */
	const uint8_t *(*bytes)(void *data, uint64_t address, size_t *available);
	/* The rule at @address, of kind RULE_NONE where there is none. */
	struct rule (*known_rule)(void *data, uint64_t address);
	void *data;
};

struct derived_rule {
	/* Of kind RULE_NONE where no way out of the function was found. */
	struct rule rule;
	/* What holds if the first jump that cannot be followed leaves the function. */
	struct rule tail_call;
	/* Another way leads straight into a thread's first frame, as after clone(). */
	bool may_be_root;
};

/* Follows the code from @address to where it returns, and adds up what that does to the stack. */
struct derived_rule code_rule_from_epilogue(const struct code *code, uint64_t address);

/* How far the frame pointer lies above the stack pointer at @address, in the function from @start
 * to @end. False unless that is the same however control got there. */
bool code_frame_size(const struct code *code, uint64_t start, uint64_t end, uint64_t address,
		     uint32_t *size);

/* A prologue that ends with sp = ((CFA - above) & mask) - below. */
struct realignment {
	uint64_t above, mask, below;
	/* The first jump or call behind it. */
	uint64_t end;
};

bool code_find_realignment(const struct code *code, uint64_t start, struct realignment *found);

struct call {
	uint64_t address;
	/* 0 for an indirect call. */
	uint64_t target;
};

/* The call that ends at @return_address, if one does. */
bool code_call_before(const struct code *code, uint64_t return_address, struct call *call);

/* Where the one call of @target between @start and @end returns to; 0 unless there is just one. */
uint64_t code_find_only_call(const struct code *code, uint64_t start, uint64_t end,
			     uint64_t target);

/* The address behind the next direct jump from @address to @end, with its @target; else 0. */
uint64_t code_next_jump(const struct code *code, uint64_t address, uint64_t end, uint64_t *target);
/* The same for a direct call. */
uint64_t code_next_call(const struct code *code, uint64_t address, uint64_t end, uint64_t *target);

/* The size of the system call that ends at @address, or 0. */
unsigned code_system_call_before(const struct code *code, uint64_t address);

/* Whether the trampoline through which a signal handler returns starts at @address. */
bool code_returns_from_signal(const struct code *code, uint64_t address);

/* How far it is from @address, outside any function, to where the next rule may start. */
unsigned code_gap_step(const struct code *code, uint64_t address);

/* Whether a call returns into HotSpot's interpreter at @address. No call stands before it. */
bool code_resumes_interpreter(const struct code *code, uint64_t address);
