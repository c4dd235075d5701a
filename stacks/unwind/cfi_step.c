/* Steps by a whole row of call frame information: every register, and DWARF expressions. */
#include <dwarf.h>
#include <glib.h>

#include "stacks/unwind/cfi.h"

#define DEEPEST_EXPRESSION 16

struct machine {
	const struct registers *registers;
	struct target_memory *memory;
	uint64_t cfa;
	/* Where the register that was last looked for is saved. */
	uint64_t slot;
	uint64_t stack[DEEPEST_EXPRESSION];
	unsigned depth;
	/* The result is the register's value, not the address that holds it. */
	bool yields_value;
};

static enum walk_end push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEEPEST_EXPRESSION)
		return WALK_NO_RULE;
	machine->stack[machine->depth++] = value;
	return WALK_GOES_ON;
}

static enum walk_end push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	if (!register_is_known(machine->registers, number))
		return WALK_NO_REGISTER;
	return push(machine, machine->registers->values[number] + offset);
}

// clang-format off
static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus: *left += right; break;
	case DW_OP_minus: *left -= right; break;
	case DW_OP_mul: *left *= right; break;
	case DW_OP_and: *left &= right; break;
	case DW_OP_or: *left |= right; break;
	case DW_OP_xor: *left ^= right; break;
	case DW_OP_shl: *left = right < 64 ? *left << right : 0; break;
	case DW_OP_shr: *left = right < 64 ? *left >> right : 0; break;
	case DW_OP_eq: *left = *left == right; break;
	case DW_OP_ne: *left = *left != right; break;
	case DW_OP_ge: *left = (int64_t)*left >= (int64_t)right; break;
	case DW_OP_gt: *left = (int64_t)*left > (int64_t)right; break;
	case DW_OP_le: *left = (int64_t)*left <= (int64_t)right; break;
	case DW_OP_lt: *left = (int64_t)*left < (int64_t)right; break;
	case DW_OP_drop: break;
	default: return false;
	}
	return true;
}
// clang-format on

static enum walk_end operate_on_top(struct machine *machine, const Dwarf_Op *op)
{
	if (machine->depth == 0)
		return WALK_NO_RULE;
	uint64_t *top = &machine->stack[machine->depth - 1];
	switch (op->atom) {
	case DW_OP_plus_uconst:
		*top += op->number;
		return WALK_GOES_ON;
	case DW_OP_deref:
		return target_memory_word(machine->memory, *top, top) ? WALK_GOES_ON
								      : WALK_UNREADABLE;
	case DW_OP_dup:
		return push(machine, *top);
	}
	if (machine->depth == 1 || !combine(op->atom, top - 1, *top))
		return WALK_NO_RULE;
	machine->depth--;
	return WALK_GOES_ON;
}

static enum walk_end operate(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(machine, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_regx:
		machine->yields_value = true;
		return push_register(machine, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(machine, machine->cfa);
	case DW_OP_stack_value:
		machine->yields_value = true;
		return WALK_GOES_ON;
	}
	return operate_on_top(machine, op);
}

static enum walk_end evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count,
			      uint64_t *result)
{
	machine->depth = 0;
	machine->yields_value = false;
	for (size_t i = 0; i < count; i++) {
		enum walk_end end = operate(machine, &ops[i]);
		if (end)
			return end;
	}
	if (machine->depth == 0)
		return WALK_NO_RULE;
	*result = machine->stack[machine->depth - 1];
	return WALK_GOES_ON;
}

static enum walk_end recover(struct machine *machine, Dwarf_Frame *row, int number, uint64_t *value)
{
	const struct registers *callee = machine->registers;
	Dwarf_Op room[3], *ops;
	size_t count;
	if (dwarf_frame_register(row, number, room, &ops, &count) != 0)
		return WALK_NO_RULE;

	/* libdw gives no way to tell a silent row from its own defaults. */
	bool is_unchanged = count == 0;
	if (count > 0) {
		enum walk_end end = evaluate(machine, ops, count, value);
		if (end || machine->yields_value)
			return end;
		machine->slot = *value;
		if (target_memory_word(machine->memory, machine->slot, value))
			return WALK_GOES_ON;
		/* Popped by an epilogue. */
		is_unchanged = number != REGISTER_IP && machine->slot < callee->values[REGISTER_SP];
	}
	if (!is_unchanged)
		return WALK_UNREADABLE;
	if (!register_is_known(callee, number) || number == REGISTER_IP || number == REGISTER_SP)
		return WALK_NO_REGISTER;
	*value = callee->values[number];
	return WALK_GOES_ON;
}

enum walk_end cfi_step(Dwarf_Frame *row, struct registers *registers, struct target_memory *memory,
		       uint64_t *slot)
{
	struct machine machine = { .registers = registers, .memory = memory };
	*slot = 0;
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(row, &ops, &count) != 0)
		return WALK_NO_RULE;
	uint64_t value = 0;
	enum walk_end end = evaluate(&machine, ops, count, &value);
	if (end)
		return end;
	machine.cfa = value;
	end = recover(&machine, row, dwarf_frame_info(row, NULL, NULL, NULL), &value);
	*slot = machine.slot;
	if (end)
		return end;

	struct registers caller = { 0 };
	register_set(&caller, REGISTER_IP, unsigned_return_address(value));
	register_set(&caller, REGISTER_SP, machine.cfa);
	for (int number = 0; number < REGISTER_IP; number++)
		if (recover(&machine, row, number, &value) == WALK_GOES_ON)
			register_set(&caller, number, value);
	*registers = caller;
	return WALK_GOES_ON;
}
