/* Takes frame sizes from Go's table, and reads the instructions of the few functions for which
 * that is not enough. Go's runtime/asm_amd64.s has those. */
#include "stacks/runtimes/go/unwinder.h"

#include <glib.h>
#include <string.h>

#include "arch/instruction.h"
#include "arch/step.h"
#include "stacks/target/image/go_table.h"
#include "stacks/target/image/image.h"

/* The runtime's functions that change stacks have at most a hundred. */
#define MOST_INSTRUCTIONS 256
#define LONGEST_SWITCH 1024

struct known_function {
	const char *name;
	enum rule_kind kind;
	/* It never comes back from the other stack. */
	bool leaves_for_good;
};

/* Each kind holds while its function is on the other stack. */
static const struct known_function switching_functions[] = {
	{ "runtime.systemstack", RULE_GO_SYSTEM_STACK, false },
	{ "runtime.asmcgocall", RULE_GO_C_CALL, false },
	{ "runtime.morestack", RULE_GO_MORE_STACK, true },
	/* The scheduler's work belongs to no goroutine, in Go's own profiler too. */
	{ "runtime.mcall", RULE_ROOT, true },
	{ "runtime.clone", RULE_ROOT, true },
	{ "gogo", RULE_GO_BETWEEN_STACKS, true },
	{ "runtime.gogo", RULE_GO_BETWEEN_STACKS, true },
	{ "runtime.jmpdefer", RULE_GO_BETWEEN_STACKS, true },
	{ NULL, RULE_GO_FRAME_POINTER, false },
};

static const struct known_function plain_functions[] = {
	{ "runtime.schedule", RULE_GO_SCHEDULER, false },
	{ "runtime.asyncPreempt", RULE_GO_INTERRUPT, false },
	{ "runtime.sigpanic", RULE_GO_INTERRUPT, false },
	{ "runtime.sigpanic0", RULE_GO_INTERRUPT, false },
	{ NULL, RULE_CFA_FROM_SP, false },
};

/* The last of @list stands for all others. */
static const struct known_function *look_up(const struct known_function *list, const char *name)
{
	while (list->name && !g_str_equal(list->name, name))
		list++;
	return list;
}

struct function_code {
	const struct go_table *table;
	struct go_function function;
	const uint8_t *bytes;
	size_t size;
};

static bool read_code(struct image *image, struct function_code *code)
{
	code->bytes = image_code(image, code->function.start, &code->size);
	if (code->bytes)
		code->size = MIN(code->size, code->function.end.value - code->function.start.value);
	return code->bytes != NULL;
}

/* The @size bytes behind the first @pattern in the function, or NULL. */
static const uint8_t *bytes_after(const struct function_code *code, const char *pattern,
				  size_t size)
{
	const uint8_t *found = memmem(code->bytes, code->size, pattern, strlen(pattern));
	const uint8_t *after = found ? found + strlen(pattern) : NULL;
	return after && size <= (size_t)(code->bytes + code->size - after) ? after : NULL;
}

/* In words, where an m keeps the goroutine that it runs; 0 if unknown. That differs between
 * releases, and systemstack has it in `cmp OFFSET(%rbx),%rax`. */
static int8_t find_goroutine_slot(struct image *image, const struct go_table *table)
{
	struct function_code code = { .table = table };
	if (!go_table_find_named(table, "runtime.systemstack", true, &code.function) ||
	    !read_code(image, &code))
		return 0;
	uint32_t offset = 0;
	const uint8_t *operand = bytes_after(&code, "\x48\x3b\x83", sizeof(offset));
	if (operand)
		memcpy(&offset, operand, sizeof(offset));
	return (int8_t)(offset % 8 == 0 && offset / 8 <= INT8_MAX ? offset / 8 : 0);
}

/* In words, where asmcgocall keeps its depth: `sub %rdx,%rdi; mov %rdi,OFFSET(%rsp)`. */
static bool find_depth_slot(const struct function_code *code, int8_t *slot)
{
	const uint8_t *offset = bytes_after(code, "\x48\x29\xd7\x48\x89\x7c\x24", 1);
	*slot = (int8_t)(offset ? *offset / 8 : 0);
	return offset || bytes_after(code, "\x48\x29\xd7\x48\x89\x3c\x24", 0);
}

/* Whether the instruction at @offset gives the stack pointer a value that the table lacks. */
static bool leaves_table(const struct function_code *code, size_t offset,
			 const struct instruction *instruction)
{
	if (instruction->kind != INSTRUCTION_MOVE_SP)
		return instruction->kind == INSTRUCTION_CLOBBER_SP ||
		       instruction->kind == INSTRUCTION_SP_FROM_FP ||
		       instruction->kind == INSTRUCTION_LEAVE;
	struct file_address at = { code->function.start.value + offset };
	uint32_t before, after;
	go_table_frame_size(code->table, &code->function, at, &before, NULL);
	at.value += instruction->size;
	go_table_frame_size(code->table, &code->function, at, &after, NULL);
	return before - after != (uint32_t)instruction->amount;
}

/* How far above the frame pointer the frame ends, for code before @end. Some functions keep their
 * stack pointer in rbp across the switch, by a `mov %rsp,%rbp` behind their prologue. */
static int32_t size_above_fp(const struct function_code *code, size_t end)
{
	static const uint8_t move[] = { 0x48, 0x89, 0xe5 };
	for (size_t at = end; at >= sizeof(move); at--) {
		struct file_address behind = { code->function.start.value + at };
		uint32_t size;
		if (!memcmp(code->bytes + at - sizeof(move), move, sizeof(move)) &&
		    go_table_frame_size(code->table, &code->function, behind, &size, NULL) &&
		    size < INT32_MAX / 2)
			return (int32_t)size + 8;
	}
	return 16;
}

/* A run of instructions in which the stack pointer means one thing. */
struct stretch {
	size_t end;
	/* Earlier instructions have set the stack pointer, and have returned. */
	bool follows_switch, follows_return;
	/* It is a call, or follows one with the same stack pointer. */
	bool is_at_call;
	/* It runs straight into a return or a tail call, so the stack pointer is back. */
	bool is_way_out;
};

static struct stretch find_stretch(const struct function_code *code, size_t offset)
{
	struct stretch stretch = { 0 };
	struct instruction next;
	for (unsigned count = 0;
	     count < MOST_INSTRUCTIONS &&
	     instruction_decode(code->bytes + stretch.end, code->size - stretch.end, &next);
	     count++) {
		if (is_call(&next) && stretch.end > offset)
			return stretch;
		bool switches = leaves_table(code, stretch.end, &next);
		bool returns =
			next.kind == INSTRUCTION_RETURN || next.kind == INSTRUCTION_JUMP_INDIRECT;
		stretch.end += next.size;
		stretch.is_at_call |= is_call(&next);
		if (!is_call(&next) && !switches && !returns && next.kind != INSTRUCTION_JUMP)
			continue;
		if (stretch.end > offset) {
			stretch.is_way_out = returns;
			return stretch;
		}
		stretch.follows_switch |= switches;
		stretch.follows_return |= returns;
		stretch.is_at_call = is_call(&next);
	}
	if (stretch.end > offset)
		return stretch;
	return (struct stretch){ code->size, .follows_switch = true, .follows_return = true };
}

/* @rule is that of the table, which gives the size of the frame on the stack that was left. */
static struct rule rule_on_other_stack(struct image *image, const struct function_code *code,
				       enum rule_kind kind, const struct stretch *stretch,
				       struct rule rule)
{
	if (kind == RULE_ROOT)
		return (struct rule){ .kind = RULE_ROOT };
	bool has_frame = rule.cfa_offset > 8;
	/* Before its call, asmcgocall is as systemstack is, unless it has stayed on one stack. */
	if (kind == RULE_GO_C_CALL &&
	    !(stretch->is_at_call && find_depth_slot(code, &rule.fp_slot)))
		kind = stretch->follows_return ? RULE_GO_FRAME_POINTER : RULE_GO_SYSTEM_STACK;
	if (kind == RULE_GO_SYSTEM_STACK || kind == RULE_GO_MORE_STACK)
		rule.fp_slot = find_goroutine_slot(image, code->table);
	rule.kind = kind == RULE_GO_FRAME_POINTER && !has_frame ? RULE_GO_BETWEEN_STACKS : kind;

	/* Other people's assembly only aligns its stack, and may keep anything in rbp. */
	const char *name = code->function.name;
	if (rule.kind == RULE_GO_FRAME_POINTER && !g_str_has_prefix(name, "runtime.") &&
	    !g_str_equal(name, "time.now"))
		return frame_pointer_rule();
	if (rule.kind == RULE_GO_FRAME_POINTER)
		rule.cfa_offset = size_above_fp(code, MIN(stretch->end, LONGEST_SWITCH));
	return rule;
}

static void correct_for_switch(struct image *image, const struct function_code *code,
			       struct file_address address, struct rule *rule,
			       struct file_address *until)
{
	const struct known_function *known = look_up(switching_functions, code->function.name);
	uint64_t start = code->function.start.value;
	struct stretch stretch = find_stretch(code, address.value - start);
	until->value = MIN(until->value, start + stretch.end);
	if (stretch.follows_switch && (known->leaves_for_good || !stretch.is_way_out))
		*rule = rule_on_other_stack(image, code, known->kind, &stretch, *rule);
}

/* A handler returns to the trampoline's first byte, and so is looked up at the byte before. */
static bool is_signal_trampoline(struct image *image, struct file_address address)
{
	size_t available;
	const uint8_t *bytes = image_code(image, address, &available);
	return bytes && available >= sizeof(SIGNAL_RETURN) - 1 &&
	       !memcmp(bytes, SIGNAL_RETURN, sizeof(SIGNAL_RETURN) - 1);
}

static bool find_in_function(struct image *image, struct function_code *code,
			     struct file_address address, struct rule *rule,
			     struct file_address *until)
{
	const struct go_function *function = &code->function;
	/* Go's own tracebacks end at a signal's handler, since they start again behind it. */
	if (function->is_top_frame && !g_str_equal(function->name, "runtime.sigtramp")) {
		*rule = (struct rule){ .kind = RULE_ROOT };
		return true;
	}
	uint32_t size;
	if (!go_table_frame_size(code->table, function, address, &size, until) ||
	    size >= INT32_MAX / 2)
		return false;
	*rule = (struct rule){ .kind = look_up(plain_functions, function->name)->kind,
			       .cfa_offset = (int32_t)size + 8,
			       .fp_slot = size ? -2 : 0 };
	if (function->switches_stack && read_code(image, code))
		correct_for_switch(image, code, address, rule, until);
	return true;
}

bool go_rule_find(struct image *image, struct file_address address, struct rule *rule,
		  struct file_address *until)
{
	struct function_code code = { .table = image_go_table(image) };
	if (!code.table || !go_table_find(code.table, address, &code.function))
		return false;
	const struct go_function *function = &code.function;
	*until = function->end;
	bool is_before_trampoline = g_str_equal(function->name, "runtime.cgoSigtramp") &&
				    is_signal_trampoline(image, function->end);
	if (g_str_has_prefix(function->name, "runtime.sigreturn") ||
	    (is_before_trampoline && address.value + 1 == function->end.value)) {
		*rule = (struct rule){ .kind = RULE_SIGNAL };
		return true;
	}
	bool is_found = find_in_function(image, &code, address, rule, until);
	if (is_before_trampoline)
		until->value = MIN(until->value, function->end.value - 1);
	return is_found;
}
