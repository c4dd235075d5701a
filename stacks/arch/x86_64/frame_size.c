/* Works out from the instructions where the stack pointer lies in its frame. */
#include <glib.h>

#include "arch/instruction.h"
#include "stacks/unwind/code_rule.h"

#define LARGEST_FUNCTION (256 * 1024)
#define LONGEST_PROLOGUE 1024
#define NO_FRAME_POINTER INT64_MIN

/* Both registers by their distance below the stack pointer at the function's entry. */
struct depths {
	uint64_t address;
	int64_t sp, fp;
};

struct flow {
	const struct code *code;
	uint64_t start, end, goal;
	uint8_t *is_visited;
	GArray *open;
	/* What holds at the goal, and at a jump whose targets lie in a table. */
	struct depths at_goal, at_table_jump;
};

/* False where sp moves by an amount that only the running program knows, as in alloca(). */
static bool apply_to_depths(struct depths *depths, const struct instruction *instruction)
{
	switch (instruction->kind) {
	case INSTRUCTION_MOVE_SP:
		depths->sp -= instruction->amount;
		return true;
	case INSTRUCTION_PUSH_FP:
		depths->sp += 8;
		return true;
	case INSTRUCTION_FP_FROM_SP:
		depths->fp = depths->sp - instruction->amount;
		return true;
	case INSTRUCTION_SP_FROM_FP:
	case INSTRUCTION_LEAVE:
		if (depths->fp == NO_FRAME_POINTER)
			return false;
		depths->sp = depths->fp - instruction->amount;
		if (instruction->kind == INSTRUCTION_SP_FROM_FP)
			return true;
		G_GNUC_FALLTHROUGH;
	case INSTRUCTION_POP_FP:
		depths->sp -= 8;
		depths->fp = NO_FRAME_POINTER;
		return true;
	default:
		return instruction->kind != INSTRUCTION_CLOBBER_SP;
	}
}

static bool follow(struct flow *flow, struct depths now)
{
	while (now.address >= flow->start && now.address < flow->end &&
	       !flow->is_visited[now.address - flow->start]) {
		flow->is_visited[now.address - flow->start] = true;
		struct instruction next;
		if (!code_decode(flow->code, now.address, &next))
			return false;
		if (flow->goal - now.address < next.size)
			flow->at_goal = now;
		if (!apply_to_depths(&now, &next))
			return false;
		now.address += next.size;

		if (next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_JUMP_IF) {
			struct depths taken = now;
			taken.address += next.amount;
			g_array_append_val(flow->open, taken);
		}
		if (next.kind == INSTRUCTION_JUMP_INDIRECT && now.fp != NO_FRAME_POINTER)
			flow->at_table_jump = now;
		if (next.kind == INSTRUCTION_JUMP || next.kind >= INSTRUCTION_JUMP_THROUGH_SLOT)
			break;
	}
	return true;
}

static bool follow_open_paths(struct flow *flow)
{
	for (guint i = 0; i < flow->open->len; i++)
		if (!follow(flow, g_array_index(flow->open, struct depths, i)))
			return false;
	g_array_set_size(flow->open, 0);
	return true;
}

/* The cases of a switch start as deep as the jump that picks among them. */
static bool follow_table_cases(struct flow *flow)
{
	struct instruction next;
	for (uint64_t at = flow->start; at < flow->end; at += next.size) {
		if (!code_decode(flow->code, at, &next))
			return false;
		if (flow->is_visited[at - flow->start] || next.kind == INSTRUCTION_NOP)
			continue;
		struct depths first = flow->at_table_jump;
		first.address = at;
		if (!follow(flow, first) || !follow_open_paths(flow))
			return false;
	}
	return true;
}

bool code_frame_size(const struct code *code, uint64_t start, uint64_t end, uint64_t address,
		     uint32_t *size)
{
	if (end - start > LARGEST_FUNCTION)
		return false;
	g_autofree uint8_t *is_visited = g_malloc0(end - start);
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct depths));
	struct depths first = { .address = start, .fp = NO_FRAME_POINTER };
	struct flow flow = { code, start, end, address, is_visited, open, first, first };

	if (!follow(&flow, first) || !follow_open_paths(&flow))
		return false;
	if (flow.at_table_jump.fp != NO_FRAME_POINTER && !follow_table_cases(&flow))
		return false;
	const struct depths *found = &flow.at_goal;
	if (found->fp == NO_FRAME_POINTER || found->sp < found->fp ||
	    found->sp - found->fp > INT32_MAX)
		return false;
	*size = (uint32_t)(found->sp - found->fp);
	return true;
}

bool code_find_realignment(const struct code *code, uint64_t start, struct realignment *found)
{
	struct depths depths = { .sp = 8, .fp = NO_FRAME_POINTER };
	struct instruction next;
	for (*found = (struct realignment){ .end = start };
	     found->end - start < LONGEST_PROLOGUE && code_decode(code, found->end, &next);
	     found->end += next.size) {
		found->below = depths.sp;
		if (next.kind >= INSTRUCTION_CALL)
			return found->mask != 0;
		if (apply_to_depths(&depths, &next))
			continue;
		if (found->mask || next.amount >= 0)
			break;
		*found = (struct realignment){ depths.sp, next.amount, .end = found->end };
		depths = (struct depths){ .fp = NO_FRAME_POINTER };
	}
	return false;
}
