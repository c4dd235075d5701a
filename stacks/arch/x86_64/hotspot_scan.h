/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the way out of a frame of HotSpot's by following its code onward, to where it builds or
 * removes that frame. BPF and the host both compile this. */
#pragma once

#include "arch/hotspot_frame.h"

enum hotspot_code_kind {
	HOTSPOT_IN_NMETHOD,
	/* The interpreter; and those parts of its entries that come before a frame. */
	HOTSPOT_IN_INTERPRETER,
	HOTSPOT_IN_METHOD_ENTRY,
	/* Moves arguments, and with them the return address, then jumps on. */
	HOTSPOT_IN_ADAPTER,
	HOTSPOT_IN_STUB,
	/* Stubs that may jump through a table while they have a frame. */
	HOTSPOT_IN_ROUTINE,
	/* Those that bring a virtual thread's frames back from the heap. */
	HOTSPOT_IN_THAW,
};

struct hotspot_scan {
	/* What is known beforehand. The blob's code counts as code.at does. */
	uint32_t kind;
	int32_t frame_words, blob_start, blob_end;
	/* A call may never return, so what follows one may be another part of the method. */
	bool has_called;

	bool has_stored_fp, sets_caller_sp, has_lost_sp;
	uint8_t base, sp_register, last_popped;
	/* The stack pointer and its highest value, in words from the base; and how many words that
	 * the scan has seen pushed are still there. */
	int32_t sp, highest_sp, pushed;
	/* Where each register has been loaded from. */
	int16_t slots[16];

	struct hotspot_rule rule;
	struct hotspot_code code;
};

READER_INLINE uint8_t hotspot_register(uint32_t number)
{
	/* Only the first eight are numbered otherwise. */
	return number < 8 ? 0x54673120 >> number * 4 & 7 : number;
}

/* Each function that ends a scan gives false. Linux 6.1 counts 32 bytes of stack for each call, so
 * those that hotspot_follow() calls call no others. */

/* The return address lies in @slot, and the caller's frame begins above it. */
READER_INLINE bool hotspot_end_at(struct hotspot_scan *scan, int slot)
{
	if (scan->has_lost_sp || slot < 0)
		return false;
	scan->rule = hotspot_frame_rule(scan->base, slot + 1);
	scan->rule.fp_slot = scan->has_stored_fp ? HOTSPOT_NO_SLOT : scan->slots[X86_BP];
	return false;
}

/* The return address is what @holder has now. */
READER_INLINE bool hotspot_end_in(struct hotspot_scan *scan, uint32_t holder)
{
	int32_t slot = scan->slots[at_most(holder, 15)];
	scan->rule = hotspot_frame_rule(scan->base, slot + 1);
	scan->rule.fp_slot = scan->slots[X86_BP];
	scan->rule.sp_register = scan->sp_register;
	if (slot < 0) {
		scan->rule.return_register = hotspot_register(holder % 16);
		scan->rule.caller_sp = 0;
	}
	if (!scan->has_lost_sp && scan->sp > scan->rule.caller_sp)
		scan->rule.caller_sp = scan->sp;
	return false;
}

READER_INLINE bool hotspot_is_bang(uint64_t word)
{
	/* mov %eax,-N(%rsp) */
	return (word & 0xff000000ffffff) == 0xff000000248489;
}

/* An nmethod's frame is whole but in its prologue and epilogues, which this tells from other uses
 * of the same instructions. False if it has ended the scan. */
PURE_READER_FUNCTION int hotspot_watch_nmethod(struct hotspot_scan *scan)
{
	if (!scan || scan->kind != HOTSPOT_IN_NMETHOD)
		return true;
	const struct hotspot_code *code = &scan->code;
	/* What an instruction means depends on the next, which may not have been read. */
	if (code->at + 8 > code->end && scan->blob_end > (int32_t)code->end)
		return false;
	uint64_t word = hotspot_code_word(code, code->start);
	uint64_t before = hotspot_code_word(code, code->start - 8);
	uint64_t after = hotspot_code_word(code, code->at);
	int32_t sp = scan->sp, body = (scan->frame_words - 2) * 8;
	bool has_pushed_fp = before >> 56 == 0x55 || before >> 32 == 0xec8b4855;
	/* With either size of immediate: add, and sub, $N,%rsp */
	bool adds = (word & 0xfffdff) == 0xc48148, subtracts = (word & 0xfffdff) == 0xec8148;
	if (adds && code->immediate == body && (after & 0xff) == 0x5d) {
		scan->highest_sp = sp;
		return false;
	}
	if (scan->has_called)
		return true;
	if ((word & 0xff) == 0x5d) {
		if (body && before >> 32 != ((uint64_t)body << 24 | 0xc48348) &&
		    before >> 8 != ((uint64_t)body << 24 | 0xc48148))
			return true;
		scan->slots[X86_BP] = sp;
		return hotspot_end_at(scan, sp + 1);
	}
	if ((word & 0xff) == 0x55)
		return (after & 0xffffff) == 0xec8b48 || (after & 0xfffdff) == 0xec8148 ||
				       hotspot_is_bang(before >> 8)
			       ? hotspot_end_at(scan, sp)
			       : true;
	if (has_pushed_fp &&
	    ((subtracts && code->immediate == body) || (word & 0xffffff) == 0xec8b48))
		return hotspot_end_at(scan, sp + 1);
	/* The last is a poll, or a check of the reserved pages: cmp N(%r15),%rsp; ja or jb */
	if (hotspot_is_bang(word) ||
	    (subtracts && code->immediate == body + 8 && (after & 0xff3fffff) == 0x242c8948) ||
	    ((word & 0xffffff) == 0xa73b49 && (after & 0xfaff) == 0x820f))
		return hotspot_end_at(scan, sp);
	return true;
}

READER_INLINE bool hotspot_move_sp(struct hotspot_scan *scan, int bytes)
{
	scan->sp += bytes >> 3;
	if (bytes % 8 || (uint32_t)scan->sp + HOTSPOT_LARGEST_FRAME > 2 * HOTSPOT_LARGEST_FRAME) {
		scan->sp = 0;
		scan->has_lost_sp = true;
	}
	if (!scan->has_lost_sp && scan->sp > scan->highest_sp)
		scan->highest_sp = scan->sp;
	return true;
}

/* sp = fp + @bytes */
READER_INLINE bool hotspot_sp_from_fp(struct hotspot_scan *scan, int bytes)
{
	if (scan->kind <= HOTSPOT_IN_METHOD_ENTRY || scan->slots[X86_BP] >= 0)
		return false;
	scan->base = HOTSPOT_FROM_FP;
	scan->has_lost_sp = scan->has_stored_fp = false;
	scan->sp = scan->pushed = 0;
	scan->last_popped = X86_SP;
	hotspot_move_sp(scan, bytes);
	/* What follows can only say it better. */
	scan->rule = hotspot_frame_rule(HOTSPOT_FROM_FP, 2);
	return true;
}

/* @number is stored at the top of the stack. */
READER_INLINE bool hotspot_store(struct hotspot_scan *scan, uint32_t number)
{
	/* Around a barrier, %rcx is saved next. */
	uint64_t next = hotspot_code_word(&scan->code, scan->code.at);
	if ((next & 0xff) == 0x51 || (next & 0xffffffffff) == 0x08244c8948)
		return true;
	if (number == X86_AX && !scan->has_called &&
	    (scan->kind == HOTSPOT_IN_METHOD_ENTRY || scan->kind == HOTSPOT_IN_ADAPTER))
		return hotspot_end_in(scan, X86_AX);
	return true;
}

PURE_READER_FUNCTION int hotspot_push(struct hotspot_scan *scan, uint32_t number)
{
	if (!scan)
		return false;
	if (number == X86_BP && scan->kind != HOTSPOT_IN_NMETHOD &&
	    (hotspot_code_word(&scan->code, scan->code.at) & 0xffffff) == 0xec8b48)
		return hotspot_end_at(scan, scan->sp + scan->pushed);
	scan->pushed++;
	hotspot_move_sp(scan, -8);
	return hotspot_store(scan, number);
}

PURE_READER_FUNCTION int hotspot_pop(struct hotspot_scan *scan, uint32_t number)
{
	if (!scan)
		return false;
	if (scan->pushed) {
		scan->pushed--;
	} else if (!scan->has_lost_sp) {
		scan->slots[at_most(number, 15)] = scan->sp;
		scan->last_popped = number;
	}
	return hotspot_move_sp(scan, 8);
}

/* A move between the registers @to and @from. */
PURE_READER_FUNCTION int hotspot_move(struct hotspot_scan *scan, uint32_t to, uint32_t from)
{
	if (!scan)
		return false;
	const struct hotspot_code *code = &scan->code;
	if (to == X86_R13 && from == X86_SP)
		scan->sets_caller_sp = true;
	if (to == X86_BP && from == X86_SP && scan->kind != HOTSPOT_IN_NMETHOD)
		return hotspot_code_word(code, code->start - 8) >> 56 == 0x55 &&
		       hotspot_end_at(scan, scan->sp + 1);
	if (to != X86_SP)
		return true;
	if (from == X86_BP)
		return hotspot_sp_from_fp(scan, 0);
	/* Around its call of the JVM, an adapter aligns the stack, which takes one word. */
	if (scan->kind == HOTSPOT_IN_ADAPTER) {
		scan->sets_caller_sp = true;
		return hotspot_end_at(scan, scan->sp + 1);
	}
	scan->has_lost_sp = true;
	scan->sp_register = hotspot_register(from % 16);
	return true;
}

/* A move, or with @is_address a `lea`, between the register @number and memory. */
PURE_READER_FUNCTION int hotspot_access(struct hotspot_scan *scan, uint32_t number, int is_address)
{
	if (!scan)
		return false;
	const struct hotspot_code *code = &scan->code;
	bool is_plain = !(code->rex & 3), is_at_sp = is_plain && code->sib == 0x24;
	int32_t offset = code->displacement;
	if (code->opcode == 0x89) {
		if (is_at_sp && number == X86_BP && scan->kind == HOTSPOT_IN_STUB &&
		    !scan->has_called)
			scan->has_stored_fp = true;
		if (is_at_sp && number == X86_BP && scan->kind == HOTSPOT_IN_NMETHOD &&
		    offset == (scan->frame_words - 2) * 8)
			scan->has_stored_fp = true;
		return is_at_sp && !offset ? hotspot_store(scan, number) : true;
	}
	if (number == X86_SP) {
		if (is_address && is_at_sp)
			return hotspot_move_sp(scan, offset);
		if (is_address && is_plain && code->modrm % 8 == X86_BP && code->modrm >> 6)
			return hotspot_sp_from_fp(scan, offset);
		scan->has_lost_sp = true;
	} else if (is_at_sp && is_address) {
		scan->sets_caller_sp |= number == X86_R13;
	} else if (is_at_sp && !offset && !scan->has_lost_sp && !scan->pushed &&
		   (number == X86_BP || (number == X86_AX && scan->kind == HOTSPOT_IN_ADAPTER))) {
		scan->slots[at_most(number, 15)] = scan->sp;
	}
	return true;
}

/* Control goes elsewhere for good: to the address in the register @number, or else X86_SP. */
READER_INLINE bool hotspot_jump_away(struct hotspot_scan *scan, uint32_t number)
{
	switch (scan->kind) {
	case HOTSPOT_IN_NMETHOD:
		return false;
	case HOTSPOT_IN_METHOD_ENTRY:
		return number != X86_SP && hotspot_end_in(scan, number);
	case HOTSPOT_IN_INTERPRETER:
		/* A return, or an exception on its way to the caller. */
		if (number == X86_BX)
			return hotspot_end_in(scan, X86_DX);
		return (number == X86_R13 || number == X86_DI) && hotspot_end_in(scan, number);
	case HOTSPOT_IN_ADAPTER:
		return hotspot_end_at(scan, scan->sp);
	}
	/* A handler of exceptions takes the return address in a register. */
	if (number == X86_BX || number == X86_R8 ||
	    (scan->last_popped == X86_DX && number != X86_SP))
		return !scan->has_lost_sp && hotspot_end_in(scan, X86_DX);
	return (scan->last_popped == X86_BP ||
		(scan->kind == HOTSPOT_IN_STUB && !scan->frame_words)) &&
	       hotspot_end_at(scan, scan->sp);
}

PURE_READER_FUNCTION int hotspot_jump(struct hotspot_scan *scan)
{
	if (!scan)
		return false;
	struct hotspot_code *code = &scan->code;
	int64_t target = (int64_t)code->at + code->immediate;
	if (target >= code->at && target < code->end) {
		code->at = target;
		return true;
	}
	if ((target >= scan->blob_start && target < scan->blob_end) ||
	    (scan->kind == HOTSPOT_IN_NMETHOD && scan->has_called))
		return false;
	/* C1's stubs keep their frames when they pass an exception on. */
	if (scan->kind == HOTSPOT_IN_STUB)
		return hotspot_jump_away(scan, X86_SP);
	/* It leaves an adapter before that has done anything. */
	scan->sets_caller_sp = true;
	return hotspot_end_at(scan, scan->sp);
}

/* Follows the instruction that has been decoded. */
PURE_READER_FUNCTION int hotspot_follow(struct hotspot_scan *scan)
{
	if (!scan)
		return false;
	const struct hotspot_code *code = &scan->code;
	uint32_t opcode = code->opcode, group = code->modrm >> 3 & 7;
	uint32_t reg = group | (code->rex & 4) << 1, low = (code->rex & 1) << 3;
	uint32_t operand = code->modrm >> 6 == 3 ? code->modrm % 8 | low : 16;
	bool may_be_elsewhere = scan->kind == HOTSPOT_IN_NMETHOD && scan->has_called;
	if ((opcode | 7) == 0x57)
		return hotspot_push(scan, opcode % 8 | low);
	if ((opcode | 7) == 0x5f)
		return hotspot_pop(scan, opcode % 8 | low);
	if ((opcode | 2) == 0x6a || opcode == 0x9c || (opcode == 0xff && group == 6))
		return hotspot_push(scan, X86_SP);
	if (opcode == 0x8f || opcode == 0x9d)
		return hotspot_pop(scan, X86_SP);
	if ((opcode | 2) == 0x8b && operand < 16)
		return opcode == 0x8b ? hotspot_move(scan, reg, operand)
				      : hotspot_move(scan, operand, reg);
	if ((opcode | 2) == 0x8b || opcode == 0x8d)
		return code->rex & X86_WIDE ? hotspot_access(scan, reg, opcode == 0x8d) : true;
	if ((opcode | 2) == 0x83 && operand == X86_SP && group != 7) {
		/* C2's stubs align a stack that is aligned already. */
		if (group == 4 && scan->kind == HOTSPOT_IN_STUB && scan->frame_words == 2)
			return true;
		scan->has_lost_sp |= group != 0 && group != 5;
		return hotspot_move_sp(scan, group ? 0u - code->immediate : 0u + code->immediate);
	}
	/* Arithmetic between registers. */
	if (opcode < 0x38 &&
	    ((opcode % 8 == 3 && reg == X86_SP) || (opcode % 8 == 1 && operand == X86_SP)))
		scan->has_lost_sp = true;
	if (opcode == 0xc9)
		return hotspot_sp_from_fp(scan, 0) && hotspot_pop(scan, X86_BP);
	if (opcode == 0xc3)
		return !may_be_elsewhere && !scan->pushed && scan->kind != HOTSPOT_IN_INTERPRETER &&
		       hotspot_end_at(scan, scan->sp);
	if ((opcode | 2) == 0xeb)
		return hotspot_jump(scan);
	if (opcode == 0xff && group == 4)
		return hotspot_jump_away(scan, operand < 16 ? operand : X86_SP);
	if (opcode == 0xe8 || (opcode == 0xff && group == 2)) {
		scan->has_called = true;
		return !may_be_elsewhere;
	}
	return !may_be_elsewhere || ((opcode | 15) != 0x7f && (opcode | 15) != 0x18f);
}

#define HOTSPOT_LONGEST_SCAN 64

/* Sets the rule, which has no base where the code does not tell. */
PURE_READER_FUNCTION int hotspot_scan(struct hotspot_scan *scan)
{
	if (!scan)
		return 0;
	scan->has_stored_fp = scan->sets_caller_sp = scan->has_lost_sp = false;
	scan->sp = scan->highest_sp = scan->pushed = 0;
	scan->base = HOTSPOT_FROM_SP;
	scan->sp_register = HOTSPOT_NO_REGISTER;
	scan->last_popped = X86_SP;
	for (int i = 0; i < 16; i++)
		scan->slots[i] = HOTSPOT_NO_SLOT;
	scan->rule = hotspot_frame_rule(HOTSPOT_NO_BASE, 2);
	scan->code.at = HOTSPOT_CODE_BEFORE;
	scan->code.has_size_prefix = false;
	/* A method handle's intrinsic only jumps on. */
	if (scan->kind == HOTSPOT_IN_NMETHOD && scan->frame_words < 2)
		return hotspot_end_at(scan, 0);
	for (int i = 0; i < HOTSPOT_LONGEST_SCAN; i++)
		if (!hotspot_decode(&scan->code) || !hotspot_watch_nmethod(scan) ||
		    !hotspot_follow(scan))
			break;
	struct hotspot_rule *rule = &scan->rule;
	if (scan->kind == HOTSPOT_IN_NMETHOD && !rule->base) {
		*rule = hotspot_frame_rule(HOTSPOT_FROM_SP, scan->highest_sp + scan->frame_words);
		if (scan->has_stored_fp)
			rule->fp_slot = HOTSPOT_NO_SLOT;
	} else if (scan->kind == HOTSPOT_IN_ADAPTER || scan->kind == HOTSPOT_IN_METHOD_ENTRY) {
		if (!rule->base) {
			*rule = hotspot_frame_rule(HOTSPOT_FROM_SP, 1);
			rule->fp_slot = HOTSPOT_NO_SLOT;
			/* An adapter's long parts are the checks at its start. */
			scan->sets_caller_sp |= scan->kind == HOTSPOT_IN_ADAPTER;
		}
		rule->sp_register =
			scan->sets_caller_sp ? HOTSPOT_NO_REGISTER : HOTSPOT_CALLER_SP_REGISTER;
	}
	return 0;
}

/* Whether the scan has come to the start or end of a function, which native code may call. */
READER_INLINE bool hotspot_has_returned(const struct hotspot_scan *scan)
{
	return scan->rule.base && scan->code.opcode != 0xff && (scan->code.opcode | 2) != 0xeb;
}

/* Whether an nmethod's code only leads one of its calls on to the interpreter. Its other jumps
 * without a frame are its own work, as where it passes an exception on. */
READER_INLINE bool hotspot_passes_on(const struct hotspot_scan *scan)
{
	/* mov $METHOD,%rbx; jmp */
	return scan->kind == HOTSPOT_IN_NMETHOD && scan->frame_words >= 2 &&
	       scan->rule.caller_sp == 1 && scan->code.opcode == 0xe9 &&
	       (uint16_t)hotspot_code_word(&scan->code, scan->code.start - 10) == 0xbb48;
}
