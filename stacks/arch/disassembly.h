/* What a disassembler must know of the processor. */
#pragma once

#include <capstone.h>
#include <stdbool.h>

struct capstone_choice {
	cs_arch arch;
	cs_mode mode;
	/* That of the platform's objdump. */
	cs_opt_value syntax;
};

struct capstone_choice capstone_choose(void);

/* Whether Capstone is known to spell this instruction wrongly. */
bool capstone_has_erred(const cs_insn *instruction);

struct instruction_outline {
	/* 0 for bytes that are no instruction. */
	uint8_t size;
	/* Where a call or a jump leads, if the instruction itself tells; else 0. */
	uint64_t target;
	bool is_call;
};

/* Needs no Capstone, and so also measures the instructions that are newer than that. */
struct instruction_outline instruction_outline(const uint8_t *code, size_t available,
					       uint64_t address);
