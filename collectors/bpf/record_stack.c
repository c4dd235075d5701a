/* The host's share of a BPF walk. */
#include "collectors/bpf/record_stack.h"

#include <sys/syscall.h>

#include "stacks/runtimes/jit/rules.h"
#include "stacks/stack_builder.h"
#include "stacks/unwind/walk.h"

static const uint64_t *user_places(const struct stack_record *record)
{
	return record_addresses(record) + record->kernel_depth;
}

static enum rule_kind last_rule_kind(const struct stack_builder *builder)
{
	const struct capture *capture = builder->capture;
	return walk_frame_rule(capture->rules, &capture->frames[builder->depth - 1]).kind;
}

/* The rule that holds in compiled code which has taken other code's place since the kernel's tables
 * were made. False where the code is as it was. */
static bool find_new_jit_rule(const struct stack_builder *builder, const struct cursor *cursor,
			      uint64_t stamp, struct rule *rule)
{
	struct jit_process *jit = builder->process->jit;
	const struct jit_code *code = jit ? jit_process_find(jit, cursor_place(cursor)) : NULL;
	if (!code || code->stamp <= stamp)
		return false;
	struct proposal proposal;
	if (!rule->kind && jit_rules_propose(jit, cursor, false, &(unsigned){ 0 }, &proposal))
		*rule = proposal.rule;
	return true;
}

/* The kernel does not learn at once that code has taken other code's place. Its frames stand if
 * the true rules are the ones that it used; else only those up to the first in changed code. */
static enum walk_end check_outdated_walk(struct stack_builder *builder,
					 const struct stack_record *record,
					 struct rule_uploader *uploader)
{
	struct capture *capture = builder->capture;
	uint32_t first = builder->depth;
	uint32_t trusted = UINT32_MAX;
	uint64_t hash = 0;
	for (uint32_t i = 0; i < record->user_depth; i++) {
		uint64_t place = user_places(record)[i];
		const struct mapping *mapping =
			stack_add_place(builder, (struct process_address){ place });
		if (!mapping)
			break;
		struct rule rule = walk_frame_rule(capture->rules, &capture->frames[first + i]);
		struct cursor cursor = { .ip = place + (i > 0), .is_caller = i > 0 };
		if (find_new_jit_rule(builder, &cursor, record->stamp, &rule) ||
		    mapping->stamp > record->stamp)
			trusted = MIN(trusted, builder->depth);
		else if (!rule.kind)
			rule = rule_uploader_find(uploader, builder->process, record->stamp, place);
		hash = rule_hash(hash, rule);
	}
	if (builder->depth == first + record->user_depth &&
	    (trusted == UINT32_MAX || hash == record->rules_hash))
		return WALK_GOES_ON;
	builder->depth = MIN(builder->depth, trusted);
	return WALK_NO_RULE;
}

static enum walk_end add_walked_frames(struct stack_builder *builder,
				       const struct stack_record *record)
{
	for (uint32_t i = 0; i < record->user_depth; i++)
		if (!stack_add_place(builder, (struct process_address){ user_places(record)[i] }))
			return WALK_NO_MAPPING;
	return WALK_GOES_ON;
}

struct copied_stacks {
	struct stack_memory memory;
	const struct record_details *details;
};

static bool turn_to_copy(struct stack_memory *memory, uint64_t address)
{
	const struct record_details *details = ((struct copied_stacks *)memory)->details;
	const struct stack_pages *first = &details->copies[0];
	bool is_second = address - first->start >= first->size;
	memory->start = first[is_second].start;
	memory->size = first[is_second].size;
	memory->bytes = (const uint8_t *)(details + 1) + (is_second ? first->size : 0);
	return true;
}

static enum walk_end finish_walk(struct stack_builder *builder, const struct stack_record *record)
{
	const struct record_details *details = record_details(record);
	struct copied_stacks stacks = { .memory.fetch = turn_to_copy, .details = details };
	struct registers registers = { 0 };
	if (record->flags & RECORD_RESUMES) {
		register_set(&registers, REGISTER_IP, details->cursor.ip);
		register_set(&registers, REGISTER_SP, details->cursor.sp);
		if (details->cursor.fp_is_known)
			register_set(&registers, REGISTER_FP, details->cursor.fp);
	} else {
		registers_from_kernel(&registers, &details->registers);
	}
	uint32_t kernel_depth = builder->depth;
	enum walk_end end =
		stack_walk(builder, &registers, details->cursor.is_caller, &stacks.memory);
	/* At the end of an exec the new program is mapped, and the registers are the old one's. */
	long call = (long)details->registers.orig_rax;
	bool is_between_programs = end == WALK_NO_MAPPING && !record->user_depth && kernel_depth &&
				   builder->depth == kernel_depth &&
				   (call == SYS_execve || call == SYS_execveat);
	return is_between_programs ? WALK_REACHED_ROOT : end;
}

/* A chain of frame pointers has no root of its own; it is whole if it has led to one. */
static enum walk_end add_frame_pointer_chain(struct stack_builder *builder,
					     const struct stack_record *record)
{
	uint32_t first = builder->depth;
	enum walk_end end = add_walked_frames(builder, record);
	if (builder->depth > first && last_rule_kind(builder) == RULE_ROOT)
		return WALK_REACHED_ROOT;
	return end ? end : record->end;
}

static enum walk_end add_user_frames(struct stack_builder *builder,
				     const struct stack_record *record,
				     struct rule_uploader *uploader)
{
	if (builder->capture->options->frame_pointers_only)
		return add_frame_pointer_chain(builder, record);

	bool is_outdated = record->user_depth && record->stamp != builder->process->space.stamp;
	if (record->end == WALK_GOES_ON)
		rule_uploader_add_process(uploader, builder->process,
					  record_details(record)->program);
	if (is_outdated || record->end == WALK_GOES_ON)
		rule_uploader_update_process(uploader, builder->process);
	enum walk_end end = is_outdated && builder->knows_mappings
				    ? check_outdated_walk(builder, record, uploader)
				    : add_walked_frames(builder, record);
	if (end)
		return end;
	/* The ring had no room for a copy, and the walk had not left its first frame. */
	if (record->end == WALK_UNREADABLE && !record->user_depth)
		stack_add_place(builder, (struct process_address){ record->ip });
	return record->end ? record->end : finish_walk(builder, record);
}

struct stack *record_stack(const struct stack_record *record, struct capture *capture,
			   struct process *process, struct rule_uploader *uploader)
{
	struct stack_builder builder = stack_begin(capture, process, record->time);
	builder.passed = rule_uploader_add_frame;
	builder.proved = rule_uploader_add_rule;
	builder.passed_data = uploader;

	enum walk_end end =
		stack_add_kernel(&builder, record_addresses(record), record->kernel_depth,
				 MIN(capture->deepest_kernel_stack, DEEPEST_KERNEL_STACK));
	if (!end)
		end = record->flags & RECORD_KERNEL_ONLY
			      ? WALK_REACHED_ROOT
			      : add_user_frames(&builder, record, uploader);
	struct stack *stack = stack_finish(&builder, end);
	if (end == WALK_UNREADABLE)
		rule_uploader_add_files(uploader, stack);
	return stack;
}
