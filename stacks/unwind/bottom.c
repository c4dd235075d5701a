/* A wrong rule and a smashed stack lead to the same values, so both are ruled out first. */
#include "stacks/unwind/bottom.h"

#include "arch/step.h"
#include "stacks/target/image/image.h"

/* How far above the supposed bottom any caller disproves it, and how far a thread's root does. */
#define NEAR_BYTES 256
#define FAR_BYTES (32u << 10)

static struct rule no_rule(void *data, uint64_t address)
{
	return (struct rule){ .kind = RULE_NONE };
}

/* The instructions alone, as a second opinion beside the CFI. */
static struct code bare_code(const struct walk *walk, const struct frame *frame)
{
	struct code code = walk_frame_code(walk, frame);
	code.known_rule = no_rule;
	return code;
}

static bool follows_call(const struct walk *walk, const struct frame *frame)
{
	struct code code = bare_code(walk, frame);
	return code_call_before(&code, frame->offset + 1, &(struct call){ 0 });
}

static bool may_return(const struct walk *walk, const struct frame *frame, uint64_t address)
{
	struct code code = bare_code(walk, frame);
	struct derived_rule derived = code_rule_from_epilogue(&code, address);
	return derived.rule.kind || derived.tail_call.kind;
}

/* This search adds no frame. It only keeps a stack from being called whole. */
static bool has_frames_above(const struct walk *walk, uint64_t sp)
{
	uint64_t word;
	for (uint64_t up = 0; up < FAR_BYTES && target_memory_word(walk->memory, sp + up, &word);
	     up += sizeof(word)) {
		struct frame frame;
		if (may_be_address(word) && walk_locate(walk, word - 1, &frame) &&
		    walk_frame_has_code(&frame) &&
		    (up < NEAR_BYTES || walk_frame_rule(walk->rules, &frame).kind == RULE_ROOT) &&
		    follows_call(walk, &frame))
			return true;
	}
	return false;
}

/* So arrives a page that the kernel could not copy. */
static bool lies_in_blank_page(const struct walk *walk, uint64_t address)
{
	uint64_t start = address & -(uint64_t)SMALLEST_PAGE, word;
	for (uint64_t at = start; at < start + SMALLEST_PAGE; at += sizeof(word))
		if (!target_memory_word(walk->memory, at, &word) || word)
			return false;
	return true;
}

bool bottom_is_planted_caller(const struct walk *walk, const struct cursor *cursor,
			      const struct frame *frame)
{
	if (!cursor->is_caller || !walk_frame_has_code(frame) || follows_call(walk, frame))
		return false;
	struct code code = bare_code(walk, frame);
	size_t available;
	return code.bytes(code.data, frame->offset + 1, &available) &&
	       !code_returns_from_signal(&code, frame->offset + 1) &&
	       !code_resumes_interpreter(&code, frame->offset + 1) &&
	       !may_return(walk, frame, frame->offset + 1) && !has_frames_above(walk, cursor->sp);
}

static uint64_t frame_end(const struct cursor *cursor, struct rule rule)
{
	return (rule.kind == RULE_CFA_FROM_FP ? cursor->fp : cursor->sp) + rule.cfa_offset;
}

static bool agrees_with_instructions(const struct walk *walk, const struct cursor *cursor,
				     const struct frame *frame, struct rule rule)
{
	struct code code = bare_code(walk, frame);
	struct call call = { .address = frame->offset };
	if (cursor->is_caller && !code_call_before(&code, frame->offset + 1, &call))
		return false;
	struct rule derived = code_rule_from_epilogue(&code, call.address).rule;
	return !derived.kind || frame_end(cursor, derived) == frame_end(cursor, rule);
}

/* An overrun may have wiped all the callers, but seldom under a function that has no return. */
static bool never_returns(const struct walk *walk, const struct frame *frame)
{
	const struct range *entry =
		image_unwind_entry(frame->image, (struct file_address){ frame->offset });
	return entry && !may_return(walk, frame, entry->start);
}

bool bottom_is_first_function(const struct walk *walk, const struct cursor *cursor,
			      const struct frame *frame, struct rule rule)
{
	uint64_t end = frame_end(cursor, rule);
	return walk_frame_has_code(frame) && end - cursor->sp <= LARGEST_GUESSED_FRAME &&
	       !walk_frame_is_runtime_code(walk, frame) &&
	       agrees_with_instructions(walk, cursor, frame, rule) &&
	       (!walk->has_crashed || never_returns(walk, frame)) &&
	       !lies_in_blank_page(walk, return_slot(end, rule)) && !has_frames_above(walk, end);
}
