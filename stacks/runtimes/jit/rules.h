/* Works out unwind rules for a process's compiled code, from its instructions. */
#pragma once

#include "stacks/runtimes/jit/process.h"
#include "stacks/unwind/running_code.h"

/* As struct running_code has them. */
bool jit_rules_propose(struct jit_process *jit, const struct cursor *cursor, bool has_file,
		       unsigned *turn, struct proposal *proposal);
bool jit_rules_may_return_to(struct jit_process *jit, uint64_t ip);
