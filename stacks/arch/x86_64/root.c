/* The shapes of start-up code, and of a function's start. */
#include "stacks/unwind/root.h"

#include <glib.h>
#include <string.h>

#include "arch/instruction.h"
#include "stacks/unwind/prologue.h"

/* How far a root may lie from the bytes by which it is found. */
#define MARGIN 192
#define MOST_STUB_STEPS 24
#define MOST_START_UP_STEPS 256
#define FURTHEST_START_UP_BRANCH 1024
#define FURTHEST_FUNCTION_START 4096
/* A function may come to an address only from code behind it. */
#define FOLLOWED_PAST_ADDRESS 1024
#define MOST_FUNCTION_STARTS 32
#define LONGEST_UNALIGNED_FUNCTION 256

static bool is_push(const struct code *code, uint64_t address,
		    const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_PUSH_FP ||
	       (instruction->kind == INSTRUCTION_MOVE_SP && instruction->amount == -8 &&
		!STARTS_WITH(code, address, "\x48"));
}

static bool is_pop(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_POP_FP ||
	       (instruction->kind == INSTRUCTION_MOVE_SP && instruction->amount == 8 &&
		instruction->size <= 2);
}

/* As the ABI asks of the outermost frame. Compilers use the register for anything, though. */
static bool clears_fp(const struct code *code, uint64_t address)
{
	address += STARTS_WITH(code, address, "\x48");
	return STARTS_WITH(code, address, "\x31\xed") || STARTS_WITH(code, address, "\x33\xed");
}

/* `mov $number` to %al, %eax or %rax, or `push $number`. */
static bool loads_number(const struct code *code, uint64_t address, uint32_t number)
{
	const char wide[] = { '\xb8', (char)number, (char)(number >> 8), 0, 0 };
	const char narrow[] = { '\xb0', (char)number }, pushed[] = { '\x6a', (char)number };
	return code_starts_with(code, address, wide, sizeof(wide)) ||
	       (STARTS_WITH(code, address, "\x48\xc7\xc0") &&
		code_starts_with(code, address + 3, wide + 1, sizeof(wide) - 1)) ||
	       (number <= UINT8_MAX && (code_starts_with(code, address, narrow, sizeof(narrow)) ||
					code_starts_with(code, address, pushed, sizeof(pushed))));
}

static bool may_be_clone(const struct code *code, uint64_t system_call)
{
	enum { CLONE = 56, CLONE3 = 435 };
	for (uint64_t at = system_call - MARGIN / 2; at != system_call; at++)
		if (loads_number(code, at, CLONE) || loads_number(code, at, CLONE3))
			return true;
	return false;
}

/* Where the code at @address goes if it tests %eax and finds 0; or 0. */
static uint64_t path_for_zero(const struct code *code, uint64_t address)
{
	enum { IF_ZERO = 4, IF_NOT_ZERO = 5, IF_SIGN = 8, IF_LESS = 12 };
	address += STARTS_WITH(code, address, "\x48");
	if (!STARTS_WITH(code, address, "\x85\xc0"))
		return 0;
	address += 2;
	struct instruction jump;
	for (int i = 0;
	     i < 2 && code_decode(code, address, &jump) && jump.kind == INSTRUCTION_JUMP_IF; i++) {
		size_t available;
		const uint8_t *bytes = code->bytes(code->data, address, &available);
		unsigned condition = bytes[bytes[0] == 0x0f] & 0x0f;
		address += jump.size;
		if (condition == IF_ZERO || condition == IF_NOT_ZERO)
			return address + (condition == IF_ZERO ? jump.amount : 0);
		if (condition != IF_SIGN && condition != IF_LESS)
			break;
	}
	return 0;
}

/* A child of clone() that has no stack of its own goes on among its parent's callers. One that has
 * takes its arguments from there or marks its frame, calls its function, and exits. */
static unsigned add_clone(const struct code *code, uint64_t system_call, struct root_range *range)
{
	uint64_t start = path_for_zero(code, system_call + 2), end = start;
	if (!start || !may_be_clone(code, system_call))
		return 0;
	bool has_new_stack = false, has_called = false;
	struct instruction next;
	for (int i = 0; i < MOST_STUB_STEPS && code_decode(code, end, &next); i++) {
		has_new_stack |= !has_called && (clears_fp(code, end) || is_pop(&next));
		has_called |= is_call(&next);
		end += next.size;
		if (has_called &&
		    (next.kind == INSTRUCTION_SYSTEM_CALL || next.kind == INSTRUCTION_HALT)) {
			*range = (struct root_range){ .start = start, .end = end };
			return has_new_stack ? 1 : 0;
		}
		if (ends_flow(&next) || next.kind == INSTRUCTION_JUMP_IF)
			break;
	}
	return 0;
}

/* A coroutine's function is made to return to @stub, which halts in the end. */
static unsigned add_coroutine_end(const struct code *code, uint64_t stub, struct root_range *ranges)
{
	struct instruction next;
	/* With no padding, the byte before it may be where another function is found. */
	if (code_call_before(code, stub, &(struct call){ 0 }) ||
	    STARTS_WITH(code, stub - 1, "\xc3"))
		return 0;
	uint64_t end = stub;
	for (int i = 0; i < MOST_STUB_STEPS && code_decode(code, end, &next); i++) {
		end += next.size;
		if (next.kind == INSTRUCTION_HALT) {
			ranges[0] = (struct root_range){ stub - 1, stub, .is_lead_in = true };
			ranges[1] = (struct root_range){ .start = stub, .end = end };
			return 2;
		}
		if (ends_flow(&next))
			break;
	}
	return 0;
}

/* glibc's __start_context: `mov %rbx,%rsp; mov (%rsp),%rdi`. */
static unsigned add_context(const struct code *code, uint64_t found, struct root_range *ranges)
{
	return add_coroutine_end(code, found - (STARTS_WITH(code, found - 4, LANDING) ? 4 : 0),
				 ranges);
}

/* Boost.Context: `push %rbp; jmp *%rbx`, where %rbp points just behind that. */
static unsigned add_fiber(const struct code *code, uint64_t found, struct root_range *ranges)
{
	return add_coroutine_end(code, found + 3, ranges);
}

static const struct {
	const char *mark;
	/* Writes at most two. */
	unsigned (*add)(const struct code *code, uint64_t found, struct root_range *ranges);
} root_kinds[] = {
	{ SYSTEM_CALL, add_clone },
	{ "\x48\x89\xdc\x48\x8b\x3c\x24", add_context },
	{ "\x55\xff\xe3", add_fiber },
};

/* Moves @start up to the first byte of code before @end. */
static const uint8_t *first_code(const struct code *code, uint64_t *start, uint64_t end,
				 size_t *available)
{
	for (; *start < end; ++*start) {
		const uint8_t *bytes = code->bytes(code->data, *start, available);
		if (bytes)
			return bytes;
	}
	return NULL;
}

/* memmem() takes short marks a byte at a time. Each mark's third byte, or its last, is rare in
 * code. */
static const uint8_t *find_mark(const uint8_t *at, const uint8_t *end, const char *mark)
{
	size_t size = strlen(mark), rare = MIN(size - 1, 2);
	for (; (size_t)(end - at) >= size; at++) {
		const uint8_t *found = memchr(at + rare, mark[rare], (size_t)(end - at) - size + 1);
		if (!found)
			return NULL;
		at = found - rare;
		if (memcmp(at, mark, size) == 0)
			return at;
	}
	return NULL;
}

unsigned code_find_roots(const struct code *code, uint64_t start, uint64_t end,
			 struct root_range ranges[MOST_ROOT_RANGES])
{
	start -= MIN(start, MARGIN);
	size_t size;
	const uint8_t *bytes = first_code(code, &start, end, &size);
	if (!bytes)
		return 0;
	const uint8_t *last = bytes + MIN(size, end + MARGIN - start);
	unsigned count = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(root_kinds); i++) {
		const char *mark = root_kinds[i].mark;
		for (const uint8_t *at = bytes;
		     count + 2 <= MOST_ROOT_RANGES && (at = find_mark(at, last, mark)); at++)
			count += root_kinds[i].add(code, start + (uint64_t)(at - bytes),
						   ranges + count);
	}
	return count;
}

static bool loads_exit(const struct code *code, uint64_t address)
{
	enum { EXIT = 60, EXIT_GROUP = 231 };
	return loads_number(code, address, EXIT) || loads_number(code, address, EXIT_GROUP);
}

unsigned code_exit_before(const struct code *code, uint64_t address)
{
	unsigned size = code_system_call_before(code, address);
	for (uint64_t at = address - size - 16; size && at != address - size; at++)
		if (loads_exit(code, at))
			return size;
	return 0;
}

bool code_starts_like_a_program(const struct code *code, uint64_t entry)
{
	entry += STARTS_WITH(code, entry, LANDING) ? 4 : 0;
	/* `mov %rsp,%rdi`: the dynamic linker hands on what the kernel has put on the stack. */
	return clears_fp(code, entry) || STARTS_WITH(code, entry, "\x48\x89\xe7");
}

/* Nothing marks the end, and a call that never returns may be followed at once by a function. So
 * what follows the first call counts only if it comes to an end that is no return. */
uint64_t code_start_up_end(const struct code *code, uint64_t entry)
{
	uint64_t end = entry, proved = entry, furthest_branch = entry, first_callee = UINT64_MAX;
	bool has_called = false, follows_call = false, is_exiting = false;
	struct instruction next;
	for (int i = 0; i < MOST_START_UP_STEPS && code_decode(code, end, &next); i++) {
		if (end >= first_callee ||
		    (follows_call && is_between_functions(&next) && end > furthest_branch))
			return end;
		if (next.kind == INSTRUCTION_RETURN)
			break;
		is_exiting |= loads_exit(code, end);
		end += next.size;
		proved = has_called ? proved : end;
		follows_call = is_call(&next);
		has_called |= follows_call;
		if (next.kind == INSTRUCTION_CALL && next.amount >= 0)
			first_callee = MIN(first_callee, end + next.amount);
		if (next.kind == INSTRUCTION_JUMP_IF && next.amount < FURTHEST_START_UP_BRANCH)
			furthest_branch = MAX(furthest_branch, end + next.amount);
		if (end > furthest_branch &&
		    (ends_flow(&next) || (is_exiting && next.kind == INSTRUCTION_SYSTEM_CALL)))
			return end;
		is_exiting &= !follows_call && next.kind != INSTRUCTION_SYSTEM_CALL;
	}
	return proved;
}

struct function_starts {
	/* The last few, by @count modulo their number. */
	uint64_t addresses[MOST_FUNCTION_STARTS];
	unsigned count;
};

/* Decodes up to @address, and notes each address that control cannot be shown to fall into.
 * Decoding that starts inside an instruction finds its step within a few. */
static void list_function_starts(const struct code *code, uint64_t address,
				 struct function_starts *starts)
{
	uint64_t furthest = address - MIN(address, FURTHEST_FUNCTION_START), at = furthest;
	size_t available;
	first_code(code, &at, address, &available);
	bool is_after_end = at > furthest || !at, is_after_call = false;
	for (struct instruction next; at <= address; at += next.size) {
		if ((is_after_end && STARTS_WITH(code, at, "\0")) ||
		    !code_decode(code, at, &next)) {
			next.size = 1;
			continue;
		}
		is_after_end |= is_after_call &&
				(next.kind == INSTRUCTION_NOP || next.kind == INSTRUCTION_LANDING ||
				 is_push(code, at, &next));
		if (is_after_end && next.kind != INSTRUCTION_NOP && next.kind != INSTRUCTION_HALT) {
			starts->addresses[starts->count++ % MOST_FUNCTION_STARTS] = at;
			is_after_end = false;
		}
		is_after_end |= ends_flow(&next);
		is_after_call = is_call(&next) || next.kind == INSTRUCTION_SYSTEM_CALL;
	}
}

static bool has_prologue(const struct code *code, uint64_t start)
{
	struct instruction next;
	uint64_t at = start;
	for (int i = 0; i < MOST_STUB_STEPS && code_decode(code, at, &next); i++, at += next.size) {
		if (is_push(code, at, &next))
			return true;
		if (next.kind == INSTRUCTION_MOVE_SP && next.amount < 0)
			return next.amount < -8 || start % 16 == 0;
		if (ends_flow(&next) || is_call(&next))
			break;
	}
	return false;
}

/* A function that calls keeps the stack aligned, where a function's start finds it 8 bytes off. So
 * a piece of the function that is taken for its start gives a caller whose stack is not aligned. */
struct entry_rule code_rule_from_function_start(const struct code *code, uint64_t address,
						uint64_t sp)
{
	struct function_starts starts = { .count = 0 };
	list_function_starts(code, address, &starts);
	for (unsigned i = 1; i <= MIN(starts.count, MOST_FUNCTION_STARTS); i++) {
		uint64_t start = starts.addresses[(starts.count - i) % MOST_FUNCTION_STARTS];
		size_t available;
		const uint8_t *bytes = code->bytes(code->data, start, &available);
		uint32_t offset = (uint32_t)(address - start), first, last;
		if (!bytes || offset >= available)
			break;
		g_autofree struct function_rules *rules = function_rules_derive(
			bytes, MIN(available, offset + FOLLOWED_PAST_ADDRESS), false);
		struct rule rule = function_rules_find(rules, offset, &first, &last);
		bool is_clear = has_prologue(code, start);
		/* Many functions' cold parts lie in a row, and seem to run into each other. */
		bool may_be_cold = start % 16 && offset > LONGEST_UNALIGNED_FUNCTION;
		if (rule.kind == RULE_CFA_FROM_FP ||
		    (rule.kind && (sp + rule.cfa_offset) % 16 == 0))
			return (struct entry_rule){ rule, is_clear && !may_be_cold ? 0 : start };
		/* An earlier start would lead here only past a call that never returns. */
		if (is_clear && start % 16 == 0)
			break;
	}
	return (struct entry_rule){ .rule.kind = RULE_NONE };
}
