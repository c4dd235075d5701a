/* Code that nothing calls, found by its instructions: where programs, threads and coroutines begin.
 * Its CFI is often missing, or that of a plain function. */
#pragma once

#include "stacks/unwind/code_rule.h"

struct root_range {
	uint64_t start, end;
	/* It is the one byte before a return address that no call has pushed. A walk looks for the
	 * call there, but the frame is that of the code behind it. */
	bool is_lead_in;
};

#define MOST_ROOT_RANGES 16

/* The starts of threads and coroutines that lie between two addresses, or near them. Neither this
 * nor the next two ask @code for a rule. */
unsigned code_find_roots(const struct code *code, uint64_t start, uint64_t end,
			 struct root_range ranges[MOST_ROOT_RANGES]);

/* Whether the code at @entry treats the stack as no function may. */
bool code_starts_like_a_program(const struct code *code, uint64_t entry);

/* Where the start-up code at a program's @entry point ends, as far as that can be proved. */
uint64_t code_start_up_end(const struct code *code, uint64_t entry);

/* The size of the system call that ends at @address, if that seems to be an exit; else 0. */
unsigned code_exit_before(const struct code *code, uint64_t address);

struct entry_rule {
	/* Of kind RULE_NONE where no start of a function leads to the address. */
	struct rule rule;
	/* The function shows too little to be told from a piece of another. The rule then holds
	 * only if its caller is seen to call this address; else it is 0. */
	uint64_t doubted_start;
};

/* The rule at @address by the start of its function, for one that has no way out to go by. It
 * takes the caller to keep the ABI's alignment. @sp matters only modulo 16. */
struct entry_rule code_rule_from_function_start(const struct code *code, uint64_t address,
						uint64_t sp);
