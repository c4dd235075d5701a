/* A whole stack ends in goexit at its very top, and each of its frames stands behind a call. */
#include "stacks/runtimes/go/parked_stack.h"

#include "stacks/target/image/go_table.h"
#include "stacks/target/image/image.h"

/* Go leaves a few words free above a goroutine's first frame. */
#define ROOM_AT_THE_TOP 64

struct stack_memory {
	struct target_memory memory, *live;
	struct parked_stack *parked;
};

static size_t read_stack(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct stack_memory *stack = (struct stack_memory *)memory;
	struct parked_stack *parked = stack->parked;
	if (memory_range_holds(&parked->copy, address, size)) {
		memcpy(to, parked->copy.bytes + (address - parked->copy.start), size);
		return size;
	}
	if (address - parked->low < parked->high - parked->low)
		return 0;
	parked->has_left_copy = true;
	return stack->live->read(stack->live, address, to, size);
}

static bool has_code(const struct frame *frame)
{
	return frame->image && !image_facts(frame->image)->problem;
}

static bool find_function(const struct frame *frame, struct go_function *function)
{
	const struct go_table *table = has_code(frame) ? image_go_table(frame->image) : NULL;
	return table && go_table_find(table, (struct file_address){ frame->offset }, function);
}

static struct rule rule_of(struct rule_store *rules, const struct frame *frame)
{
	return has_code(frame) ? rule_table_find(rule_store_table(rules, frame->image),
						 (struct file_address){ frame->offset })
			       : (struct rule){ .kind = RULE_NONE };
}

static const struct checked_frame *check(struct parked_walker *walker, const struct frame *frame)
{
	struct checked_frame *checked =
		&walker->checked[identity_mix(0, frame->offset) % CHECKED_FRAMES];
	if (checked->image == frame->image && checked->offset == frame->offset)
		return checked;
	*checked = (struct checked_frame){ frame->image, .offset = frame->offset };
	if (!has_code(frame))
		return checked;
	struct rule_store *rules = walker->scene->rules;
	struct code code = rule_table_code(rule_store_table(rules, frame->image));
	struct go_function function;
	checked->is_behind_call = code_call_before(&code, frame->offset + 1, &(struct call){ 0 }) ||
				  rule_of(rules, frame).kind == RULE_ROOT;
	checked->is_in_runtime =
		find_function(frame, &function) && g_str_has_prefix(function.name, "runtime.");
	return checked;
}

static bool ends_well(const struct parked_stack *parked, const struct stack *stack)
{
	if (stack->end == WALK_TOO_DEEP || !stack->depth)
		return true;
	/* A callback on a thread of C's own ends on that thread's stack. */
	if (stack->end == WALK_REACHED_ROOT)
		return parked->has_left_copy ||
		       (uint32_t)parked->high - stack->frames[stack->depth - 1].sp <=
			       ROOM_AT_THE_TOP;
	return parked->has_left_copy || (stack->end == WALK_UNREADABLE && parked->copy.size &&
					 parked->copy.start + parked->copy.size < parked->high);
}

struct stack *parked_stack_walk(struct parked_walker *walker, struct parked_stack *parked)
{
	struct task_scene *scene = walker->scene;
	struct frame first;
	struct go_function function;
	if (!memory_range_holds(&parked->copy, parked->sp, sizeof(uint64_t)) ||
	    !process_locate(scene->process, (struct process_address){ parked->ip }, &first) ||
	    !find_function(&first, &function))
		return stack_new(NULL, 0, WALK_UNREADABLE);
	bool has_started = first.offset != function.start.value;
	struct registers registers = { 0 };
	register_set(&registers, REGISTER_SP, parked->sp);
	register_set(&registers, REGISTER_IP, parked->ip);
	struct stack_memory memory = { { read_stack, parked->copy },
				       scene->process->memory,
				       parked };
	g_autoptr(stack) stack = scene->unwind(scene, &registers, has_started, &memory.memory);

	bool is_sound = ends_well(parked, stack), is_runtimes_own = stack->end == WALK_REACHED_ROOT;
	for (uint32_t i = 0; is_sound && i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];
		const struct checked_frame *checked = check(walker, frame);
		is_runtimes_own &= checked->is_in_runtime;
		is_sound = checked->is_behind_call || frame->kind == FRAME_INTERPRETED ||
			   (i ? rule_of(scene->rules, frame - 1).kind == RULE_GO_INTERRUPT
			      : !has_started);
	}
	if (!is_sound)
		return stack_new(NULL, 0, WALK_UNREADABLE);
	return is_runtimes_own ? NULL : g_steal_pointer(&stack);
}
