/* Finds rows of call frame information, and presses them into compact rules. */
#include <dwarf.h>
#include <glib.h>

#include "arch/step.h"
#include "stacks/target/image/image.h"
#include "stacks/unwind/cfi.h"

#define PLT_STUB_SIZE 16

enum saving { SAVED_NOWHERE, SAVED_UNCHANGED, SAVED_NEAR_CFA, SAVED_OTHERWISE };

Dwarf_Frame *cfi_find_row(struct image *image, struct file_address address)
{
	Dwarf_Frame *row;
	Dwarf_CFI *cfi = image_eh_frame(image);
	if (cfi && dwarf_cfi_addrframe(cfi, address.value, &row) == 0)
		return row;
	cfi = image_debug_frame(image);
	return cfi && dwarf_cfi_addrframe(cfi, address.value, &row) == 0 ? row : NULL;
}

static enum saving how_saved(Dwarf_Frame *row, int number, int64_t *offset)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	if (dwarf_frame_register(row, number, room, &ops, &count) != 0)
		return SAVED_OTHERWISE;
	if (count == 0)
		return ops ? SAVED_NOWHERE : SAVED_UNCHANGED;
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return SAVED_OTHERWISE;
	*offset = (int64_t)ops[1].number;
	return SAVED_NEAR_CFA;
}

/* GNU ld covers all PLT stubs with one expression: sp + 8, and 8 more past each stub's push.
 * Returns how far into a stub that push ends, or 0 for any other expression. */
static unsigned plt_push_end(const Dwarf_Op *ops, size_t count)
{
	static const uint8_t shape[] = { DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
					 DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,	 DW_OP_plus };
	if (count != sizeof(shape) || ops[0].number != 8 || ops[1].number != 0)
		return 0;
	for (size_t i = 0; i < count; i++)
		if (shape[i] && ops[i].atom != shape[i])
			return 0;
	return ops[4].atom > DW_OP_lit0 && ops[4].atom <= DW_OP_lit15 ? ops[4].atom - DW_OP_lit0
								      : 0;
}

static bool is_kernel_signal_frame(const Dwarf_Op *ops, size_t count)
{
	return count == 2 && ops[0].atom == DW_OP_breg7 && ops[0].number == SIGNAL_FRAME_SP &&
	       ops[1].atom == DW_OP_deref;
}

/* For `*(sp + A) + B` and `**(sp + A) + B`. */
static struct rule compact_indirect_cfa(const Dwarf_Op *ops, size_t count)
{
	bool is_twice = count == 5 && ops[2].atom == DW_OP_plus_uconst && ops[2].number == 0 &&
			ops[3].atom == DW_OP_deref;
	if ((count != 3 && !is_twice) || ops[0].atom != DW_OP_breg7 || ops[0].number > INT16_MAX ||
	    ops[1].atom != DW_OP_deref || ops[count - 1].atom != DW_OP_plus_uconst ||
	    ops[count - 1].number > UINT16_MAX)
		return (struct rule){ .kind = RULE_RICH };
	return (struct rule){ .kind = is_twice ? RULE_CFA_TWICE_INDIRECT : RULE_CFA_INDIRECT,
			      .cfa_offset =
				      (int32_t)(ops[0].number << 16 | ops[count - 1].number) };
}

static struct rule compact_cfa(const Dwarf_Op *ops, size_t count, uint64_t address, uint64_t *until)
{
	unsigned push_end = plt_push_end(ops, count);
	if (push_end) {
		uint64_t into = address % PLT_STUB_SIZE;
		*until = MIN(*until, address - into + (into < push_end ? push_end : PLT_STUB_SIZE));
		return (struct rule){ .kind = RULE_CFA_FROM_SP,
				      .cfa_offset = into < push_end ? 8 : 16 };
	}
	if (count != 1 || ops[0].atom != DW_OP_bregx || ops[0].number2 > INT32_MAX ||
	    (ops[0].number != REGISTER_SP && ops[0].number != REGISTER_FP))
		return compact_indirect_cfa(ops, count);
	return (struct rule){
		.kind = ops[0].number == REGISTER_SP ? RULE_CFA_FROM_SP : RULE_CFA_FROM_FP,
		.cfa_offset = (int32_t)ops[0].number2,
	};
}

struct rule cfi_compact_row(Dwarf_Frame *row, struct file_address address,
			    struct file_address *until)
{
	const struct rule rich = { .kind = RULE_RICH };
	bool is_signal;
	Dwarf_Addr end;
	int return_column = dwarf_frame_info(row, NULL, &end, &is_signal);
	until->value = MAX(end, address.value + 1);

	int64_t offset = 0;
	enum saving saving = how_saved(row, return_column, &offset);
	if (saving == SAVED_NOWHERE)
		return (struct rule){ .kind = RULE_ROOT };

	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(row, &ops, &count) != 0)
		return rich;
	if (is_signal && is_kernel_signal_frame(ops, count))
		return (struct rule){ .kind = RULE_SIGNAL };
	if (saving != SAVED_NEAR_CFA || offset != -8)
		return rich;

	struct rule rule = compact_cfa(ops, count, address.value, &until->value);
	saving = how_saved(row, REGISTER_FP, &offset);
	/* OCaml marks plain functions that change stacks as signal frames, so that gdb goes on. */
	if (rule.kind == RULE_RICH || saving == SAVED_OTHERWISE ||
	    (is_signal && !rule_is_indirect(rule)))
		return rich;
	if (saving == SAVED_NEAR_CFA) {
		if (offset % 8 || offset >= 0 || offset / 8 < INT8_MIN)
			return rich;
		rule.fp_slot = (int8_t)(offset / 8);
	}
	return rule;
}
