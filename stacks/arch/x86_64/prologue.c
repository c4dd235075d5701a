/* Follows what each instruction does to sp and fp, along every path from a function's entry. */
#include <glib.h>
#include <string.h>

#include "arch/instruction.h"
#include "arch/step.h"
#include "stacks/unwind/prologue.h"

#define UNKNOWN INT32_MIN
#define DEEPEST_FRAME (1 << 30)
#define FARTHEST_PROLOGUE 1024

/* Depths count down from the stack pointer at the entry, where the return address lies. */
struct state {
	int32_t sp;
	/* Of the slot that holds the caller's frame pointer; 0 while the register does. */
	int32_t saved_fp;
	/* The frame pointer points at that slot. */
	bool has_frame;
	bool is_reached;
	/* Of the instruction that starts in this state. */
	uint8_t size;
};

struct flow {
	const uint8_t *bytes;
	uint32_t size;
	bool calls_have_frames;
	/* One for each byte. */
	struct state *states;
	GArray *open;
	struct rule body;
	/* What holds at a jump through a table, and whether its targets are being guessed. */
	struct state at_table_jump;
	bool is_guessing;
	/* A return takes down more than was built: the code is entered with a frame in place. */
	bool is_refuted;
	/* Somewhere sp moves by an amount that only the running program knows, as in alloca(). */
	bool clobbers_sp;
};

static const struct state plain_frame = {
	.sp = UNKNOWN, .saved_fp = 8, .has_frame = true, .is_reached = true
};

static struct rule rule_of(const struct state *state)
{
	int32_t slot = state->saved_fp ? -(state->saved_fp + 8) / 8 : 0;
	if (state->has_frame && slot >= INT8_MIN)
		return (struct rule){ .kind = RULE_CFA_FROM_FP,
				      .cfa_offset = state->saved_fp + 8,
				      .fp_slot = (int8_t)slot };
	if (state->sp < 0)
		return (struct rule){ .kind = RULE_NONE };
	if (slot >= INT8_MIN)
		return (struct rule){ .kind = RULE_CFA_FROM_SP,
				      .cfa_offset = state->sp + 8,
				      .fp_slot = (int8_t)slot };
	return large_frame_rule(state->sp + 8, (int64_t)state->sp - state->saved_fp);
}

static int32_t raised(int32_t depth, int32_t by)
{
	int64_t result = (int64_t)depth - by;
	return depth == UNKNOWN || ABS(result) > DEEPEST_FRAME ? UNKNOWN : (int32_t)result;
}

static void save_fp(struct state *state, int32_t depth)
{
	if (!state->saved_fp && depth > 0 && depth % 8 == 0)
		state->saved_fp = depth;
}

static void restore_fp(struct state *state, int32_t depth)
{
	if (depth == state->saved_fp || (depth == UNKNOWN && state->has_frame))
		state->saved_fp = 0;
	state->has_frame = false;
}

static void apply(struct state *state, const struct instruction *instruction)
{
	int32_t fp = state->has_frame ? state->saved_fp : UNKNOWN;
	int32_t operand = raised(state->sp, instruction->amount);
	switch (instruction->kind) {
	case INSTRUCTION_MOVE_SP:
		state->sp = operand;
		break;
	case INSTRUCTION_SP_FROM_FP:
		state->sp = raised(fp, instruction->amount);
		break;
	case INSTRUCTION_CLOBBER_SP:
		state->sp = UNKNOWN;
		break;
	case INSTRUCTION_PUSH_FP:
		state->sp = raised(state->sp, -8);
		save_fp(state, state->sp);
		break;
	case INSTRUCTION_STORE_FP:
		save_fp(state, operand);
		break;
	case INSTRUCTION_FP_FROM_SP:
		state->has_frame = state->saved_fp && operand == state->saved_fp;
		break;
	case INSTRUCTION_LEAVE:
		state->sp = fp;
		G_GNUC_FALLTHROUGH;
	case INSTRUCTION_POP_FP:
		/* With a frame, sp may have been moved by a callee that pops its arguments. */
		if (state->has_frame)
			state->sp = fp;
		restore_fp(state, state->sp);
		state->sp = raised(state->sp, 8);
		break;
	case INSTRUCTION_LOAD_FP:
		restore_fp(state, operand);
		break;
	default:
		break;
	}
}

/* Where paths disagree, as after a loop that pushes, sp is unknown. So each is followed twice at
 * most. */
static void reach(struct flow *flow, int64_t offset, struct state state)
{
	if (offset < 0 || offset >= flow->size)
		return;
	struct state *there = &flow->states[offset];
	if (!there->is_reached)
		*there = state;
	else if (there->sp != state.sp && there->sp != UNKNOWN && !flow->is_guessing)
		there->sp = UNKNOWN;
	else
		return;
	uint32_t start = (uint32_t)offset;
	g_array_append_val(flow->open, start);
}

static void follow(struct flow *flow, uint32_t offset)
{
	struct instruction next;
	flow->states[offset].size = 0;
	if (!instruction_decode(flow->bytes + offset, flow->size - offset, &next))
		return;
	flow->states[offset].size = next.size;
	struct state state = flow->states[offset];
	apply(&state, &next);
	flow->clobbers_sp |= next.kind == INSTRUCTION_CLOBBER_SP;
	int64_t end = (int64_t)offset + next.size;

	if (is_call(&next) && flow->calls_have_frames && !state.has_frame)
		state = plain_frame;
	if ((is_call(&next) || next.kind == INSTRUCTION_JUMP_INDIRECT) && state.sp &&
	    !flow->body.kind)
		flow->body = rule_of(&state);
	if (next.kind == INSTRUCTION_JUMP_INDIRECT && state.sp > 0)
		flow->at_table_jump = state;
	if (next.kind == INSTRUCTION_RETURN && state.sp != UNKNOWN && state.sp < 0 &&
	    !flow->is_guessing)
		flow->is_refuted = true;

	if (next.kind == INSTRUCTION_JUMP || next.kind == INSTRUCTION_JUMP_IF)
		reach(flow, end + next.amount, state);
	if (!ends_flow(&next))
		reach(flow, end, state);
}

static void follow_from(struct flow *flow, uint32_t offset, struct state state)
{
	reach(flow, offset, state);
	for (guint i = 0; i < flow->open->len; i++)
		follow(flow, g_array_index(flow->open, uint32_t, i));
	g_array_set_size(flow->open, 0);
}

/* The cases of a switch start as deep as the jump that picks among them. */
static void follow_table_cases(struct flow *flow)
{
	const struct state first = flow->at_table_jump;
	flow->is_guessing = true;
	for (uint32_t offset = 0; offset < flow->size; offset += flow->states[offset].size ?: 1)
		follow_from(flow, offset, first);
}

static struct function_rules *gather_spans(const struct flow *flow)
{
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct rule_span));
	uint64_t last_meaning = UINT64_MAX;
	for (uint32_t offset = 0; offset < flow->size;) {
		const struct state *state = &flow->states[offset];
		struct rule_span span = { .offset = offset };
		if (state->size && !flow->is_refuted)
			span.rule = rule_of(state);
		if (rule_meaning(span.rule) != last_meaning)
			g_array_append_val(spans, span);
		last_meaning = rule_meaning(span.rule);
		offset += state->size ?: 1;
	}
	size_t size = spans->len * sizeof(struct rule_span);
	struct function_rules *rules = g_malloc0(sizeof(*rules) + size);
	if (!flow->is_refuted)
		rules->body = flow->body;
	rules->size = flow->size;
	rules->count = spans->len;
	memcpy(rules->spans, spans->data, size);
	return rules;
}

struct function_rules *function_rules_derive(const uint8_t *bytes, uint32_t size,
					     bool calls_have_frames)
{
	g_autofree struct state *states = g_new0(struct state, size);
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct flow flow = { .bytes = bytes,
			     .size = size,
			     .calls_have_frames = calls_have_frames,
			     .states = states,
			     .open = open };
	follow_from(&flow, 0, (struct state){ .is_reached = true });
	/* With a frame pointer, what is left may be handlers or other functions. */
	if (flow.at_table_jump.is_reached && !flow.at_table_jump.has_frame)
		follow_table_cases(&flow);
	return gather_spans(&flow);
}

bool code_frame_size(const struct code *code, uint64_t start, uint64_t end, uint64_t address,
		     uint32_t *size)
{
	size_t available;
	const uint8_t *bytes = code->bytes(code->data, start, &available);
	if (!bytes || end - start > MIN(available, LARGEST_FOLLOWED_FUNCTION) ||
	    address - start >= end - start)
		return false;
	g_autofree struct state *states = g_new0(struct state, end - start);
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct flow flow = { bytes, end - start, .states = states, .open = open };
	follow_from(&flow, 0, (struct state){ .is_reached = true });
	if (flow.at_table_jump.has_frame)
		follow_table_cases(&flow);

	const struct state *goal = &states[address - start], *found = goal;
	while (found > states && !found->size)
		found--;
	*size = (uint32_t)found->sp - found->saved_fp;
	return found + found->size > goal && found->has_frame && found->sp >= found->saved_fp &&
	       !flow.clobbers_sp;
}

bool code_find_realignment(const struct code *code, uint64_t start, struct realignment *found)
{
	/* From the CFA, and then from the realigned stack pointer. */
	struct state state = { .sp = 8 };
	struct instruction next;
	for (*found = (struct realignment){ .end = start };
	     found->end - start < FARTHEST_PROLOGUE && code_decode(code, found->end, &next);
	     found->end += next.size) {
		found->below = state.sp;
		if (next.kind >= INSTRUCTION_CALL)
			return found->mask != 0;
		apply(&state, &next);
		if (state.sp != UNKNOWN)
			continue;
		if (found->mask || next.kind != INSTRUCTION_CLOBBER_SP || next.amount >= 0)
			break;
		*found = (struct realignment){ found->below, next.amount, .end = found->end };
		state = (struct state){ .sp = 0 };
	}
	return false;
}

struct rule function_rules_find(const struct function_rules *rules, uint32_t offset,
				uint32_t *start, uint32_t *end)
{
	const struct rule_span *span = rules->spans;
	for (uint32_t count = rules->count; count > 1; count -= count / 2)
		if (span[count / 2].offset <= offset)
			span += count / 2;
	*start = span->offset;
	*end = span + 1 < rules->spans + rules->count ? span[1].offset : rules->size;
	return span->rule;
}

/* As .NET has it: push %rbp, more pushes, and then a `sub` or lea N(%rsp),%rbp. */
static bool pushes_and_sets_frame(const uint8_t *bytes)
{
	if (*bytes != 0x55)
		return false;
	size_t at = 1;
	while (at <= LONGEST_INSTRUCTION - 4 && (bytes[at] == 0x41 || (bytes[at] & 0xf8) == 0x50))
		at++;
	return at <= LONGEST_INSTRUCTION - 4 &&
	       (!memcmp(bytes + at, "\x48\x8d\x6c\x24", 4) ||
		!memcmp(bytes + at, "\x48\x83\xec", 3) || !memcmp(bytes + at, "\x48\x81\xec", 3));
}

/* That; or push %rbp; mov %rsp,%rbp, in either encoding; or sub $N,%rsp. */
static bool looks_like_prologue(const uint8_t *bytes)
{
	return pushes_and_sets_frame(bytes) || !memcmp(bytes, "\x55\x48\x89\xe5", 4) ||
	       !memcmp(bytes, "\x55\x48\x8b\xec", 4) || !memcmp(bytes, "\x48\x83\xec", 3) ||
	       !memcmp(bytes, "\x48\x81\xec", 3);
}

/* .NET aligns a method, and puts the address of its header before it. One that only throws has
 * no epilogue, and may do no more than push. @before counts the bytes that lie before @bytes. */
static bool pushes_behind_header(const uint8_t *bytes, uint32_t before, uint64_t address)
{
	uint64_t header;
	if (address % 16 || before < sizeof(header) + 2 || (bytes[*bytes == 0x41] & 0xf8) != 0x50)
		return false;
	const uint8_t *start = bytes - sizeof(header);
	memcpy(&header, start, sizeof(header));
	bool is_operand = (start[-2] & 0xfe) == 0x48 && (start[-1] & 0xf8) == 0xb8;
	return !is_operand && header % 8 == 0 && header >> 40 && !(header >> 47);
}

/* Fills @window, which is to end at @end, from the back. Returns where its bytes start. */
static uint32_t read_backwards(const struct code *code, uint64_t end, uint8_t *window,
			       uint32_t size)
{
	for (uint32_t at = size; at > 0; at--) {
		size_t available;
		const uint8_t *byte = code->bytes(code->data, end - size + at - 1, &available);
		if (!byte && at <= size - LONGEST_INSTRUCTION)
			return at;
		window[at - 1] = byte ? *byte : 0;
	}
	return 0;
}

struct rule code_rule_from_nearest_prologue(const struct code *code, uint64_t address)
{
	uint8_t window[FARTHEST_PROLOGUE + LONGEST_INSTRUCTION];
	uint32_t first =
		read_backwards(code, address + LONGEST_INSTRUCTION, window, sizeof(window));
	struct rule found = { .kind = RULE_NONE };
	/* A `sub` may be the end of a longer prologue, so the first start that leads here wins. */
	for (uint32_t at = FARTHEST_PROLOGUE, last = first, start, end; at-- > last;) {
		if (!looks_like_prologue(window + at) &&
		    !pushes_behind_header(window + at, at - first,
					  address - FARTHEST_PROLOGUE + at))
			continue;
		g_autofree struct function_rules *rules =
			function_rules_derive(window + at, sizeof(window) - at, false);
		struct rule rule = function_rules_find(rules, FARTHEST_PROLOGUE - at, &start, &end);
		if (!rule.kind)
			return found;
		found = rule;
		if (rule.kind == RULE_CFA_FROM_FP)
			return found;
		last = at - MIN(at - first, LONGEST_INSTRUCTION);
	}
	return found;
}
