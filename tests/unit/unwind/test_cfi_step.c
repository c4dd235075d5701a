/* One step by a row of CFI, on an array that stands for the stack. */
#include <stdlib.h>

#include "stacks/unwind/cfi.h"
#include "tests/unit/unwind/own_code.h"

// clang-format off
#define ROW(name, directives) \
	extern const char name[]; \
	__asm__(".pushsection .text\n" #name ": .cfi_startproc\n" directives "\n" \
		"nop\n.cfi_endproc\n.popsection")
#define CFA_EXPRESSION(name, size, bytes) ROW(name, ".cfi_escape 0x0f, " #size ", " bytes)

ROW(saves_two, ".cfi_def_cfa_offset 32\n.cfi_offset rbp, -16\n.cfi_offset rbx, -32");
ROW(has_popped, ".cfi_offset rbx, -16");
ROW(by_rax, ".cfi_def_cfa rax, 24");
ROW(returns_to_rdi, ".cfi_def_cfa_offset 0\n.cfi_register rip, rdi");
ROW(has_no_caller, ".cfi_undefined rip");
/* The CFA is [rsp + 8], ip lies at rsp + 16 and rax at rsp + 24; rbx is rsp + 5. */
ROW(signal_frame, ".cfi_signal_frame\n.cfi_escape 0x0f, 3, 0x77, 8, 0x06\n"
		  ".cfi_escape 0x10, 16, 2, 0x77, 16\n.cfi_escape 0x10, 0, 2, 0x77, 24\n"
		  ".cfi_escape 0x16, 3, 2, 0x77, 5");

CFA_EXPRESSION(saved_pointer, 5, "0x77, 8, 0x06, 0x23, 8");			/* [rsp + 8] + 8 */
CFA_EXPRESSION(indexed, 7, "0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22");		/* rsp + 8 + r9 * 8 */
CFA_EXPRESSION(compared, 9, "0x77, 8, 0x79, 0, 0x33, 0x2a, 0x34, 0x24, 0x22");	/* ... + (r9 >= 3) << 4 */
CFA_EXPRESSION(aligned, 6, "0x77, 47, 0x09, 0xf0, 0x1a, 0x12");			/* (rsp + 47) & -16, twice */
CFA_EXPRESSION(huge_shift, 7, "0x77, 8, 0x31, 0x08, 200, 0x24, 0x22");		/* rsp + 8 + (1 << 200) */
CFA_EXPRESSION(below_the_copy, 3, "0x77, 0x78, 0x06");				/* [rsp - 8] */
CFA_EXPRESSION(unknown_register, 2, "0x7a, 0");					/* r10 */
CFA_EXPRESSION(no_such_register, 2, "0x8f, 0");					/* number 31 */
CFA_EXPRESSION(lacks_operand, 3, "0x77, 8, 0x22");
CFA_EXPRESSION(divides, 4, "0x77, 8, 0x30, 0x1b");
ROW(overflows, ".cfi_escape 0x0f, 17\n.rept 17\n.cfi_escape 0x30\n.endr");
// clang-format on

#define SP 0x7000
#define WORD(index) (0x1000u + (index))
#define POINTER (SP + 40)

static struct registers callee(void)
{
	struct registers registers = { 0 };
	register_set(&registers, REGISTER_IP, 0x500);
	register_set(&registers, REGISTER_SP, SP);
	register_set(&registers, REGISTER_AX, SP + 8);
	register_set(&registers, REGISTER_BX, 0xb);
	register_set(&registers, REGISTER_DI, 0xd1);
	register_set(&registers, REGISTER_R9, 3);
	return registers;
}

static enum walk_end step(const char *label, struct registers *registers, uint64_t *slot)
{
	static const uint64_t stack[] = { WORD(0), POINTER, WORD(2), WORD(3), WORD(4), WORD(5) };
	struct copied_memory copy = { .ranges = { { SP, sizeof(stack), (const void *)stack } } };
	struct own_code code = own_code_open();
	Dwarf_Frame *row =
		cfi_find_row(code.image, (struct file_address){ (uintptr_t)label - code.bias });
	ck_assert_ptr_nonnull(row);
	enum walk_end end = cfi_step(row, registers, copied_memory_open(&copy), slot);
	free(row);
	image_store_free(code.store);
	return end;
}

static const struct {
	const char *row;
	uint64_t sp, ip, ax, bx;
} steps[] = {
	{ saves_two, SP + 32, WORD(3), SP + 8, WORD(0) },
	{ has_popped, SP + 8, WORD(0), SP + 8, 0xb },
	{ by_rax, SP + 32, WORD(3), SP + 8, 0xb },
	{ returns_to_rdi, SP, 0xd1, SP + 8, 0xb },
	{ signal_frame, POINTER, WORD(2), WORD(3), SP + 5 },
	{ saved_pointer, POINTER + 8, WORD(5), SP + 8, 0xb },
	{ indexed, SP + 32, WORD(3), SP + 8, 0xb },
	{ compared, SP + 24, WORD(2), SP + 8, 0xb },
	{ aligned, SP + 32, WORD(3), SP + 8, 0xb },
	{ huge_shift, SP + 8, WORD(0), SP + 8, 0xb },
};

START_TEST(a_row_gives_the_callers_registers)
{
	struct registers registers = callee();
	ck_assert_int_eq(step(steps[_i].row, &registers, &(uint64_t){ 0 }), WALK_GOES_ON);
	ck_assert_uint_eq(registers.values[REGISTER_SP], steps[_i].sp);
	ck_assert_uint_eq(registers.values[REGISTER_IP], steps[_i].ip);
	ck_assert_uint_eq(registers.values[REGISTER_AX], steps[_i].ax);
	ck_assert_uint_eq(registers.values[REGISTER_BX], steps[_i].bx);
	ck_assert(!register_is_known(&registers, REGISTER_R12));
	ck_assert_int_eq(register_is_known(&registers, REGISTER_FP), steps[_i].row == saves_two);
}
END_TEST

static const struct {
	const char *row;
	enum walk_end end;
} failures[] = {
	{ has_no_caller, WALK_NO_REGISTER },
	{ below_the_copy, WALK_UNREADABLE },
	{ unknown_register, WALK_NO_REGISTER },
	{ no_such_register, WALK_NO_REGISTER },
	{ lacks_operand, WALK_NO_RULE },
	{ divides, WALK_NO_RULE },
	{ overflows, WALK_NO_RULE },
};

START_TEST(a_step_that_fails_says_why_and_changes_nothing)
{
	struct registers registers = callee(), before = registers;
	ck_assert_int_eq(step(failures[_i].row, &registers, &(uint64_t){ 0 }), failures[_i].end);
	ck_assert_mem_eq(&registers, &before, sizeof(before));
}
END_TEST

START_TEST(a_return_address_on_another_stack_is_unreadable_but_has_a_slot)
{
	uint64_t other_stack = _i ? SP + 0x5000 : SP - 0x5000, slot;
	struct registers registers = callee();
	register_set(&registers, REGISTER_AX, other_stack);
	ck_assert_int_eq(step(by_rax, &registers, &slot), WALK_UNREADABLE);
	ck_assert_uint_eq(slot, other_stack + 16);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_row_gives_the_callers_registers, 0, G_N_ELEMENTS(steps));
	tcase_add_loop_test(tests, a_step_that_fails_says_why_and_changes_nothing, 0,
			    G_N_ELEMENTS(failures));
	tcase_add_loop_test(tests, a_return_address_on_another_stack_is_unreadable_but_has_a_slot,
			    0, 2);
}
