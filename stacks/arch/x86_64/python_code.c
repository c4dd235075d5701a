/* Finds the caller of CPython's compiled code on the stack. The instructions would tell too, but
 * the JIT frees and reuses their memory before a sample is read.
 *
 * The main loop calls a shim, which saves registers and calls the code. That is a chain of pieces,
 * each with a small frame of its own, which jump to each other. */
#include "stacks/runtimes/python/compiled_code.h"

#include "arch/step.h"
#include "stacks/runtimes/jit/process.h"
#include "stacks/runtimes/managed/native_parts.h"
#include "stacks/runtimes/python/layout.h"
#include "stacks/unwind/running_code.h"

#define FIRST_WITH_JIT 13
#define TRAMPOLINE_PREFIX "py::"
/* Every call is made with this alignment. */
#define CALL_ALIGNMENT 16
#define LARGEST_PIECE_FRAME 512
#define LARGEST_LOOP_FRAME 8192
/* In words from the CFA. */
#define FIRST_PUSH (-2)
/* From the shim's return address to that of the code which it has called. */
#define LARGEST_SHIM_FRAME 64
#define SHIM_FRAME(minor) ((minor) == 13 ? LARGEST_SHIM_FRAME : 48)

enum return_kind { NO_RETURN, TO_ANONYMOUS, TO_LOOP, TO_SHIM, TO_RUNTIME, TO_OTHER_FILE };

static enum return_kind kind_of_return(const struct own_code_question *question, uint64_t slot)
{
	const struct runtime_file *file = question->file;
	uint64_t word;
	struct frame frame;
	if (!target_memory_word(question->memory, slot, &word) ||
	    !process_locate(question->process, (struct process_address){ word - 1 }, &frame))
		return NO_RETURN;
	if (!frame.image || image_facts(frame.image)->problem)
		return TO_ANONYMOUS;
	struct code code = rule_table_code(rule_store_table(question->rules, frame.image));
	struct call call;
	if (!code_call_before(&code, frame.offset + 1, &call))
		return NO_RETURN;
	if (frame.image != file->image)
		return TO_OTHER_FILE;
	if (frame.offset - file->code_entry.start < file->code_entry.size)
		return TO_SHIM;
	return main_loop_holds(file, &frame) && !call.target ? TO_LOOP : TO_RUNTIME;
}

static uint64_t first_return_slot(const struct cursor *cursor)
{
	return cursor->sp | (CALL_ALIGNMENT - 8);
}

/* @fp_slot is as a rule has it. */
static struct rule rule_for_slot(const struct cursor *cursor, uint64_t slot, int fp_slot)
{
	return (struct rule){ .kind = RULE_CFA_FROM_SP,
			      .cfa_offset = (int32_t)(slot + 8 - cursor->sp),
			      .fp_slot = (int8_t)fp_slot };
}

/* From 3.15 the shim lies in the file, and the code leaves the shim's frame pointer alone. That
 * rule holds for whatever the JIT puts there later. */
static bool propose_by_shim(const struct cursor *cursor, uint64_t slot, struct proposal *proposal)
{
	if (!cursor->fp_is_known || cursor->fp - slot > LARGEST_SHIM_FRAME) {
		proposal->rule = rule_for_slot(cursor, slot, 0);
		return true;
	}
	uint64_t page = cursor_address(cursor) & -(uint64_t)SMALLEST_PAGE;
	*proposal = (struct proposal){ frame_pointer_rule(), page, .end = page + SMALLEST_PAGE };
	return true;
}

/* The shim of 3.13 saves the frame pointer first of all. In 3.14 each piece that uses it does. */
static int fp_slot_for_loop(const struct own_code_question *question, uint64_t slot, unsigned minor)
{
	const struct cursor *cursor = question->cursor;
	uint64_t below = minor == 13 ? 0 : SHIM_FRAME(minor);
	if (slot - below <= cursor->sp)
		return 0;
	bool is_intact = below && (!cursor->fp_is_known ||
				   (cursor->fp - slot < LARGEST_LOOP_FRAME &&
				    kind_of_return(question, cursor->fp + 8) != NO_RETURN));
	return is_intact ? 0 : FIRST_PUSH - (int)below / 8;
}

/* A piece leaves most of its frame unwritten, so stale return addresses lie there. A shim does not.
 */
static bool propose_for_jit(const struct own_code_question *question, struct proposal *proposal)
{
	const struct cursor *cursor = question->cursor;
	unsigned minor = python_minor(question->file->instance.version);
	uint64_t first = first_return_slot(cursor);
	bool may_be_in_shim = true;
	for (uint64_t slot = first; slot - first < LARGEST_PIECE_FRAME; slot += CALL_ALIGNMENT) {
		enum return_kind kind = kind_of_return(question, slot);
		/* Some library may have compiled this code. */
		if (kind == TO_OTHER_FILE)
			return false;
		if (kind == TO_SHIM)
			return propose_by_shim(cursor, slot, proposal);
		if (kind == TO_LOOP && !question->file->code_entry.size &&
		    (slot - first < SHIM_FRAME(minor)
			     ? may_be_in_shim
			     : kind_of_return(question, slot - SHIM_FRAME(minor)) ==
				       TO_ANONYMOUS)) {
			proposal->rule = rule_for_slot(cursor, slot,
						       fp_slot_for_loop(question, slot, minor));
			return true;
		}
		may_be_in_shim &= kind == NO_RETURN;
	}
	return false;
}

bool python_propose_rule(const struct own_code_question *question, struct proposal *proposal)
{
	const struct cursor *cursor = question->cursor;
	uint64_t address = cursor_address(cursor);
	*proposal = (struct proposal){ .start = address, .end = address + 1 };
	const struct jit_code *code = jit_process_find(question->process->jit, address);
	/* A trampoline only aligns the stack, perhaps by saving the frame pointer, and calls. With
	 * the same option, 3.15 lists the JIT's code too. */
	if (code && code->name && g_str_has_prefix(code->name, TRAMPOLINE_PREFIX) &&
	    !g_str_has_prefix(code->name, TRAMPOLINE_PREFIX "jit:")) {
		uint64_t slot = first_return_slot(cursor);
		bool has_frame =
			cursor->fp_is_known && cursor->fp == cursor->sp && slot > cursor->sp;
		proposal->rule = rule_for_slot(cursor, slot, has_frame ? FIRST_PUSH : 0);
		return true;
	}
	/* Before that, trampolines rule the JIT out, and their names may come late. */
	if (python_minor(question->file->instance.version) < FIRST_WITH_JIT ||
	    (jit_process_has_source(question->process->jit) && !question->file->code_entry.size))
		return false;
	main_loop_find_parts(question->file, question->rules);
	return propose_for_jit(question, proposal);
}
