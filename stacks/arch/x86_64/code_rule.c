/* Derives unwind facts by following instructions. */
#include "stacks/unwind/code_rule.h"

#include <glib.h>

#include "arch/instruction.h"
#include "arch/step.h"

#define MOST_PATHS 96
#define MOST_STEPS 4000
#define LONGEST_CALL 8

/* A stack address, by the registers' values where the search began. */
struct stack_address {
	enum { BASE_UNKNOWN, BASE_SP, BASE_FP } base;
	int64_t offset;
};

struct path {
	uint64_t address;
	struct stack_address sp, fp;
	/* Where this path put the frame pointer that it began with. */
	struct stack_address fp_saved_at;
	/* Where it took the caller's frame pointer from; unknown while it has its first. */
	struct stack_address fp_loaded_from;
	unsigned calls_passed;
	bool follows_call, is_done;
};

struct search {
	const struct code *code;
	struct path paths[MOST_PATHS];
	unsigned path_count, steps;
	struct derived_rule found;
};

static struct stack_address moved(struct stack_address address, int64_t by)
{
	address.offset += by;
	return address;
}

static bool same_address(struct stack_address a, struct stack_address b)
{
	return a.base == b.base && a.offset == b.offset;
}

static const struct stack_address first_fp = { .base = BASE_FP };

static void store_fp(struct path *path, struct stack_address at)
{
	if (!path->fp_saved_at.base && same_address(path->fp, first_fp))
		path->fp_saved_at = at;
}

static void load_fp(struct path *path, struct stack_address from)
{
	bool is_back = from.base && same_address(from, path->fp_saved_at);
	path->fp = is_back ? first_fp : (struct stack_address){ 0 };
	path->fp_loaded_from = is_back ? (struct stack_address){ 0 } : from;
}

static void apply_to_stack(struct path *path, const struct instruction *instruction)
{
	switch (instruction->kind) {
	case INSTRUCTION_MOVE_SP:
		path->sp.offset += instruction->amount;
		break;
	case INSTRUCTION_SP_FROM_FP:
		path->sp = moved(path->fp, instruction->amount);
		break;
	case INSTRUCTION_CLOBBER_SP:
		path->sp.base = BASE_UNKNOWN;
		break;
	case INSTRUCTION_PUSH_FP:
		path->sp.offset -= 8;
		store_fp(path, path->sp);
		break;
	case INSTRUCTION_LEAVE:
		path->sp = path->fp;
		G_GNUC_FALLTHROUGH;
	case INSTRUCTION_POP_FP:
		load_fp(path, path->sp);
		path->sp.offset += 8;
		break;
	case INSTRUCTION_FP_FROM_SP:
		path->fp = moved(path->sp, instruction->amount);
		break;
	case INSTRUCTION_STORE_FP:
		store_fp(path, moved(path->sp, instruction->amount));
		break;
	case INSTRUCTION_LOAD_FP:
		load_fp(path, moved(path->sp, instruction->amount));
		break;
	default:
		break;
	}
}

/* For a path that has left the function, with the CFA @cfa_offset above its stack pointer. */
static struct rule rule_of_path(const struct path *path, int32_t cfa_offset)
{
	const struct rule none = { .kind = RULE_NONE };
	struct stack_address cfa = moved(path->sp, cfa_offset), fp = path->fp_loaded_from;
	if (!cfa.base || cfa.offset < 8 || cfa.offset > INT32_MAX)
		return none;
	int64_t fp_slot = fp.base ? (fp.offset - cfa.offset) / 8 : 0;
	if (fp.base && (fp.base != cfa.base || fp_slot > -2))
		return none;
	if (fp_slot < INT8_MIN)
		return cfa.base == BASE_SP ? large_frame_rule((int32_t)cfa.offset, fp.offset)
					   : none;
	return (struct rule){
		.kind = cfa.base == BASE_SP ? RULE_CFA_FROM_SP : RULE_CFA_FROM_FP,
		.cfa_offset = (int32_t)cfa.offset,
		.fp_slot = (int8_t)fp_slot,
	};
}

static void conclude(struct search *search, const struct path *path, int32_t cfa_offset)
{
	if (!search->found.rule.kind)
		search->found.rule = rule_of_path(path, cfa_offset);
}

static void suspect_tail_call(struct search *search, const struct path *path)
{
	if (!search->found.tail_call.kind)
		search->found.tail_call = rule_of_path(path, 8);
}

static void branch(struct search *search, const struct path *from, uint64_t address,
		   bool follows_call)
{
	for (unsigned i = 0; i < search->path_count; i++)
		if (search->paths[i].address == address)
			return;
	if (search->path_count == MOST_PATHS)
		return;
	struct path *path = &search->paths[search->path_count++];
	*path = *from;
	path->address = address;
	path->follows_call = follows_call;
	path->calls_passed += follows_call;
	path->is_done = false;
}

/* The first PLT entry pushes one word, above the one that its stub pushed, and then jumps. */
static bool ends_lazy_binding_stub(const struct code *code, uint64_t jump)
{
	return STARTS_WITH(code, jump - 6, "\xff\x35");
}

static void join_known_code(struct search *search, const struct path *path, struct rule known)
{
	if (known.kind == RULE_ROOT && !path->calls_passed)
		search->found.may_be_root = true;
	if (known.kind == RULE_CFA_FROM_SP && !known.fp_slot)
		conclude(search, path, known.cfa_offset);
}

static void follow(struct search *search, struct path path)
{
	const struct code *code = search->code;
	struct instruction next;
	while (search->steps++ < MOST_STEPS && code_decode(code, path.address, &next)) {
		struct rule known = code->known_rule(code->data, path.address);
		if (path.follows_call && (known.kind || is_between_functions(&next)))
			return;
		if (known.kind) {
			join_known_code(search, &path, known);
			return;
		}
		uint64_t end = path.address + next.size;
		switch (next.kind) {
		case INSTRUCTION_RETURN:
			conclude(search, &path, 8);
			return;
		case INSTRUCTION_JUMP_THROUGH_SLOT:
			conclude(search, &path,
				 ends_lazy_binding_stub(code, path.address) ? 24 : 8);
			return;
		case INSTRUCTION_JUMP:
			if (!code_decode(code, end + next.amount, &(struct instruction){ 0 }))
				suspect_tail_call(search, &path);
			branch(search, &path, end + next.amount, false);
			return;
		case INSTRUCTION_JUMP_IF:
			branch(search, &path, end + next.amount, false);
			break;
		case INSTRUCTION_CALL:
		case INSTRUCTION_CALL_INDIRECT:
			branch(search, &path, end, true);
			return;
		case INSTRUCTION_JUMP_INDIRECT:
			suspect_tail_call(search, &path);
			return;
		case INSTRUCTION_HALT:
			return;
		default:
			apply_to_stack(&path, &next);
		}
		path.address = end;
		path.follows_call = false;
	}
}

/* A call may never return, so the ways out that pass the fewest are trusted first. */
static struct path *safest_open_path(struct search *search)
{
	struct path *safest = NULL;
	for (struct path *path = search->paths; path < search->paths + search->path_count; path++)
		if (!path->is_done && (!safest || path->calls_passed < safest->calls_passed))
			safest = path;
	return safest;
}

struct derived_rule code_rule_from_epilogue(const struct code *code, uint64_t address)
{
	struct search search = { .code = code, .path_count = 1 };
	search.paths[0] = (struct path){ .address = address, .sp.base = BASE_SP, .fp = first_fp };
	for (struct path *path; (path = safest_open_path(&search));) {
		if (search.found.rule.kind && path->calls_passed)
			break;
		path->is_done = true;
		follow(&search, *path);
	}
	return search.found;
}

bool code_call_before(const struct code *code, uint64_t return_address, struct call *call)
{
	struct instruction last;
	if (code_decode(code, return_address - 5, &last) && last.kind == INSTRUCTION_CALL &&
	    last.size == 5) {
		*call = (struct call){ return_address - 5, return_address + last.amount };
		return true;
	}
	for (unsigned size = 2; size <= LONGEST_CALL; size++) {
		*call = (struct call){ .address = return_address - size };
		if (code_decode(code, call->address, &last) &&
		    last.kind == INSTRUCTION_CALL_INDIRECT && last.size == size)
			return true;
	}
	return false;
}

uint64_t code_find_only_call(const struct code *code, uint64_t start, uint64_t end, uint64_t target)
{
	uint64_t found = 0;
	struct instruction next;
	while (start < end && code_decode(code, start, &next)) {
		start += next.size;
		if (next.kind != INSTRUCTION_CALL || start + next.amount != target)
			continue;
		if (found)
			return 0;
		found = start;
	}
	return start < end ? 0 : found;
}

uint64_t code_next_jump(const struct code *code, uint64_t address, uint64_t end, uint64_t *target)
{
	for (struct instruction next; address < end && code_decode(code, address, &next);) {
		address += next.size;
		*target = address + next.amount;
		if (next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_JUMP_IF)
			return address;
	}
	return 0;
}

uint64_t code_next_call(const struct code *code, uint64_t address, uint64_t end, uint64_t *target)
{
	for (struct instruction next; address < end && code_decode(code, address, &next);) {
		address += next.size;
		*target = address + next.amount;
		if (next.kind == INSTRUCTION_CALL)
			return address;
	}
	return 0;
}

unsigned code_system_call_before(const struct code *code, uint64_t address)
{
	return STARTS_WITH(code, address - 2, SYSTEM_CALL) ? 2 : 0;
}

bool code_returns_from_signal(const struct code *code, uint64_t address)
{
	return STARTS_WITH(code, address, SIGNAL_RETURN);
}

/* Padding is crossed an instruction at a time, other gaps a byte at a time. */
unsigned code_gap_step(const struct code *code, uint64_t address)
{
	struct instruction next;
	if (!code_decode(code, address, &next) || next.kind != INSTRUCTION_NOP)
		return 1;
	/* The signal trampoline's CFI starts one byte before it, inside the padding. */
	return code_returns_from_signal(code, address + next.size) ? 1 : next.size;
}

bool code_resumes_interpreter(const struct code *code, uint64_t address)
{
	/* It takes back its stack pointer from -16(%rbp), since JDK 21 as a distance. */
	return STARTS_WITH(code, address, "\x48\x8b\x65\xf0\x48\xc7\x45\xf0") ||
	       STARTS_WITH(code, address, "\x48\x8b\x4d\xf0\x48\x8d\x64\xcd");
}
