/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Steps across the points where Go changes stacks. BPF and the host both compile this.
 *
 * Go calls a goroutine a g and a thread an m. Each m has one more g, its g0, on whose stack the
 * runtime and C code run. The layouts are those of Go's runtime/runtime2.go. */
#pragma once

#include "arch/step.h"

#define GO_G_STACK_TOP 8
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_G_SAVED_IP 64
#define GO_M_G0 0
/* All that a walk reads of a g or an m lies within this. */
#define GO_RECORD_SIZE 256
/* How far a function that has just come onto g0's stack may have moved down it. */
#define GO_SWITCH_ROOM 128

/* What a walk knows of the thread, beside its cursor. */
struct go_thread {
	/* r14 where the walk began, in which Go code keeps its g since 1.17. Other code keeps
	 * anything there. */
	uint64_t g;
	/* Go keeps its g in the word below this address too. 0 where it is unknown. */
	uint64_t thread_pointer;
	/* The walk has passed the scheduler, which works for no goroutine. */
	bool is_scheduling;
};

/* Whether @words are the first of a g that runs on @known_m, or on any m if that is 0. */
STEP_INLINE bool go_is_running_g(const uint64_t *words, uint64_t known_m, word_reader *read,
				 void *memory)
{
	uint64_t bottom = words[0], m = words[GO_G_M / 8], g0, g0_m;
	if (!may_be_address(bottom) || words[GO_G_STACK_TOP / 8] - bottom - 1024 > 1u << 30)
		return false;
	return known_m ? m == known_m
		       : may_be_address(m) && read(memory, m + GO_M_G0, &g0) &&
				 read(memory, g0 + GO_G_M, &g0_m) && g0_m == m;
}

/* The goroutine that the thread has left for g0's stack, or 0 in @user where it has none. The
 * stack pointer proves that @g has led to this very thread. */
STEP_INLINE bool go_find_goroutine(const struct cursor *cursor, uint64_t g, struct rule rule,
				   word_reader *read, void *memory, uint64_t *user)
{
	uint64_t m, g0, g0_sp;
	return g && rule.fp_slot && read(memory, g + GO_G_M, &m) &&
	       read(memory, m + GO_M_G0, &g0) && read(memory, g0 + GO_G_SAVED_SP, &g0_sp) &&
	       g0_sp - cursor->sp <= GO_SWITCH_ROOM &&
	       read(memory, m + (uint64_t)(uint8_t)rule.fp_slot * 8, user);
}

/* Leaves a frame whose stack pointer is, or was, @sp. Go saves the caller's frame pointer at the
 * top of every frame that has a size. */
STEP_INLINE enum walk_end go_step_from(struct cursor *cursor, uint64_t sp, struct rule rule,
				       word_reader *read, void *memory)
{
	uint64_t cfa = sp + rule.cfa_offset, ip, fp = cursor->fp;
	bool has_frame = rule.cfa_offset > 8;
	if (!read(memory, cfa - 8, &ip) || (has_frame && !read(memory, cfa - 16, &fp)))
		return WALK_UNREADABLE;
	*cursor = (struct cursor){
		.ip = ip,
		.sp = cfa,
		.fp = fp,
		.is_caller = rule.kind != RULE_GO_INTERRUPT,
		.fp_is_known = has_frame || (cursor->fp_is_known && sp == cursor->sp),
	};
	return WALK_GOES_ON;
}

/* Finds where the goroutine stood when the thread left it. Where the thread's records cannot be
 * read, @rule may change to one that goes by the frame pointer. */
STEP_INLINE enum walk_end go_leave_g0(const struct cursor *cursor, const struct go_thread *thread,
				      struct rule *rule, word_reader *read, void *memory,
				      uint64_t *sp, uint64_t *ip)
{
	bool returns = rule->kind == RULE_GO_SYSTEM_STACK;
	uint64_t g, user;
	if (!returns && thread->is_scheduling)
		return WALK_REACHED_ROOT;
	/* The frame pointer comes second, since it stays behind if the goroutine's stack moves. */
	if (!go_find_goroutine(cursor, thread->g, *rule, read, memory, &user) &&
	    !(thread->thread_pointer && read(memory, thread->thread_pointer - 8, &g) &&
	      go_find_goroutine(cursor, g, *rule, read, memory, &user))) {
		bool has_frame = returns && rule->cfa_offset > 8;
		*rule = (struct rule){ .kind = RULE_GO_FRAME_POINTER, .cfa_offset = 16 };
		return has_frame ? WALK_GOES_ON : WALK_UNREADABLE;
	}
	if (!user)
		return returns ? WALK_NO_RULE : WALK_REACHED_ROOT;
	return read(memory, user + GO_G_SAVED_SP, sp) && read(memory, user + GO_G_SAVED_IP, ip)
		       ? WALK_GOES_ON
		       : WALK_UNREADABLE;
}

/* A callback may move the goroutine's stack, so asmcgocall keeps the g and the depth in its stack.
 * Where it has stayed on one stack, it keeps no g, and the stack pointer itself. */
STEP_INLINE enum walk_end go_leave_c(struct rule rule, word_reader *read, void *memory,
				     uint64_t *sp)
{
	uint64_t slot = *sp + (uint64_t)(uint8_t)rule.fp_slot * 8, depth, g, top = 0;
	if (!read(memory, slot, &depth) || !read(memory, slot + 8, &g) ||
	    (g && !read(memory, g + GO_G_STACK_TOP, &top)))
		return WALK_UNREADABLE;
	*sp = g ? top - depth : depth;
	return WALK_GOES_ON;
}

/* As step_by_rule(), for the kinds of which rule_is_for_runtime() holds. They share the last step,
 * since the time to load a BPF program grows with its size. */
STEP_INLINE enum walk_end go_step(struct cursor *cursor, struct go_thread *thread, struct rule rule,
				  word_reader *read, void *memory)
{
	uint64_t sp = cursor->sp, ip = 0;
	enum walk_end end = rule.kind >= RULE_GO_BETWEEN_STACKS ? WALK_NO_RULE : WALK_GOES_ON;
	if (rule.kind == RULE_GO_SYSTEM_STACK || rule.kind == RULE_GO_MORE_STACK)
		end = go_leave_g0(cursor, thread, &rule, read, memory, &sp, &ip);
	else if (rule.kind == RULE_GO_C_CALL)
		end = go_leave_c(rule, read, memory, &sp);
	if (end)
		return end;
	if (rule.kind == RULE_GO_MORE_STACK) {
		*cursor = (struct cursor){ .ip = ip, .sp = sp, .is_caller = true };
		return WALK_GOES_ON;
	}
	bool is_by_fp = rule.kind == RULE_GO_FRAME_POINTER;
	if (is_by_fp && !cursor->fp_is_known)
		return WALK_NO_REGISTER;
	thread->is_scheduling |= rule.kind == RULE_GO_SCHEDULER;
	return go_step_from(cursor, is_by_fp ? cursor->fp : sp, rule, read, memory);
}
