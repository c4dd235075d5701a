/* Decodes just enough of an instruction to follow control and the stack through it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LONGEST_INSTRUCTION 15
#define LANDING "\xf3\x0f\x1e\xfa"
#define SYSTEM_CALL "\x0f\x05"
/* mov $SYS_rt_sigreturn,%rax; syscall */
#define SIGNAL_RETURN "\x48\xc7\xc0\x0f\0\0\0" SYSTEM_CALL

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
	/* Through a word at a fixed address, as a PLT stub does. */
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

bool code_starts_with(const struct code *code, uint64_t address, const char *text, size_t size);
#define STARTS_WITH(code, address, text) code_starts_with(code, address, text, sizeof(text) - 1)

static inline bool is_call(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_CALL ||
	       instruction->kind == INSTRUCTION_CALL_INDIRECT;
}

static inline bool ends_flow(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_JUMP ||
	       instruction->kind >= INSTRUCTION_JUMP_THROUGH_SLOT;
}

/* What follows a call that never returns is the gap before the next function, or that function. */
static inline bool is_between_functions(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_LANDING ||
	       (instruction->kind == INSTRUCTION_NOP && instruction->size > 1);
}
