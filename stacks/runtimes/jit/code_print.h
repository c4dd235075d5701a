/* A thin copy of some instructions, by which to tell later that other code has taken their place.
 * It is for runtimes that list their code only when asked, and never say what they free. */
#pragma once

#include "stacks/runtimes/jit/target_code.h"

struct code_print;

/* NULL where the bytes cannot be read. To be freed with g_free(). */
struct code_print *code_print_take(struct target_code *target, uint64_t start, uint32_t size);
/* The same for the few instructions around @address, in code of unknown bounds. */
struct code_print *code_print_take_around(struct target_code *target, uint64_t address);

/* Whether other code now lies at @address, which must be within @print. A runtime's patches to its
 * own code do not count, nor does memory that cannot be read. */
bool code_print_differs(const struct code_print *print, struct target_code *target,
			uint64_t address);
