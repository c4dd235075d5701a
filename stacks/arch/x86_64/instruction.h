/* Decodes just enough of an instruction to follow control and the stack through it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code;

enum instruction_kind {
	INSTRUCTION_OTHER,
	INSTRUCTION_NOP,
	/* endbr64: where a function begins. */
	INSTRUCTION_LANDING,
	INSTRUCTION_SYSTEM_CALL,

	/* sp += amount: any push or pop but those of the frame pointer, too. */
	INSTRUCTION_MOVE_SP,
	/* sp = fp + amount */
	INSTRUCTION_SP_FROM_FP,
	/* Gives sp a value that the instruction alone does not tell. amount is 0, or the mask of an
	   `and`. */
	INSTRUCTION_CLOBBER_SP,
	INSTRUCTION_PUSH_FP,
	INSTRUCTION_POP_FP,
	INSTRUCTION_LEAVE,
	/* fp = sp + amount */
	INSTRUCTION_FP_FROM_SP,
	/* fp to and from the word at sp + amount */
	INSTRUCTION_STORE_FP,
	INSTRUCTION_LOAD_FP,

	/* These three go to amount bytes past their end. */
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_JUMP_IF,
	INSTRUCTION_CALL_INDIRECT,
	/* Through a word at a fixed place, as a PLT stub does. */
	INSTRUCTION_JUMP_THROUGH_SLOT,
	INSTRUCTION_JUMP_INDIRECT,
	INSTRUCTION_RETURN,
	/* Control does not go on: hlt, ud2, int3. */
	INSTRUCTION_HALT,
};

struct instruction {
	enum instruction_kind kind;
	uint8_t size;
	int32_t amount;
};

/* False for bytes that are no instruction, or are cut short. */
bool instruction_decode(const uint8_t *code, size_t available, struct instruction *instruction);
bool code_decode(const struct code *code, uint64_t address, struct instruction *instruction);

bool is_signal_return(const uint8_t *code, size_t available);
