/* The host's share of a BPF walk. */
#include "collectors/bpf/record_stack.h"

#include <sys/syscall.h>

/* Goes on from where the kernel has stopped. Where that fails, its rules may have been outdated or
 * a rule may need a register that it did not follow, so the walk starts again from the top. */
static struct stack *finish_walk(const struct stack_record *record, struct capture *capture,
				 struct thread_capture thread)
{
	const struct record_details *details = record_details(record);
	struct registers registers = { 0 };
	int64_t call = kernel_system_call(&details->registers);
	thread.registers = &registers;
	thread.may_be_in_exec = call == SYS_execve || call == SYS_execveat;
	g_autoptr(stack) resumed = NULL;
	if (record->user_depth) {
		cursor_to_registers(&details->cursor, &registers);
		thread.starts_at_caller = details->cursor.is_caller;
		if (!details->go.is_scheduling) {
			registers.values[REGISTER_GO_G] = details->go.g;
			registers.thread_pointer = details->go.thread_pointer;
		}
		resumed = capture_build_stack(capture, &thread);
		if (resumed->end == WALK_REACHED_ROOT || resumed->end == WALK_TOO_DEEP)
			return g_steal_pointer(&resumed);
	}
	registers_from_kernel(&registers, &details->registers);
	registers.thread_pointer = details->go.thread_pointer;
	thread.walked.frames.count = thread.walked.engine_count = 0;
	thread.starts_at_caller = false;
	g_autoptr(stack) again = capture_build_stack(capture, &thread);
	bool lacked_memory =
		resumed && again->end == WALK_UNREADABLE && again->depth < resumed->depth;
	return lacked_memory ? g_steal_pointer(&resumed) : g_steal_pointer(&again);
}

/* Also tells @uploader if the walk has led to another stack, or may have. */
static struct stack *finish_in_copies(const struct stack_record *record, struct capture *capture,
				      struct thread_capture thread, struct rule_uploader *uploader)
{
	const struct record_details *details = record_details(record);
	const uint8_t *bytes = (const uint8_t *)(details + 1);
	struct copied_memory copy = { 0 };
	_Static_assert(MOST_COPIES == G_N_ELEMENTS(copy.ranges), "each copy has a range");
	for (int i = 0; i < MOST_COPIES; bytes += details->copies[i++].size)
		copy.ranges[i] = (struct memory_range){ details->copies[i].start,
							details->copies[i].size, bytes };
	thread.memory = copied_memory_open(&copy);
	struct stack *stack = finish_walk(record, capture, thread);
	bool has_missed_one =
		stack->end == WALK_UNREADABLE &&
		walk_frame_rule(capture->stacks.rules, &stack->frames[stack->depth - 1]).kind >
			RULE_CFA_FROM_SP;
	if (has_missed_one || copy.has_read_others)
		rule_uploader_mark_switching(uploader, details->code_size);
	if (has_missed_one || (details->is_cautious && stack->end == WALK_UNREADABLE))
		rule_uploader_widen_search(uploader, thread.process, details->memory_mark);
	return stack;
}

struct stack *record_stack(const struct stack_record *record, struct capture *capture,
			   struct process *process, struct rule_uploader *uploader,
			   struct managed_records *managed, struct engine_records *engines)
{
	bool needs_instance = false;
	const uint64_t *addresses = record_addresses(record);
	struct thread_capture thread = {
		.process = process,
		.tid = (pid_t)record->tid,
		.time = record->time,
		.kernel = { addresses, record->kernel_depth },
		.kernel_limit = MIN(capture->deepest_kernel_stack, DEEPEST_KERNEL_STACK),
		.walked = { .frames = { addresses + record->kernel_depth, record->user_depth },
			    .end = record->end,
			    .stamp = record->stamp,
			    .rules_hash = record->rules_hash },
		.observer = &rule_uploader_observer,
		.observer_data = uploader,
		.needs_instance = &needs_instance,
	};
	managed_records_fill(managed, record, &thread);
	engine_records_fill(engines, record, &thread);
	struct registers call;
	if (record->flags & RECORD_IS_POLL &&
	    kernel_system_call(&record_details(record)->registers) >= 0) {
		registers_from_kernel(&call, &record_details(record)->registers);
		thread.call = &call;
	}
	if (record->flags & RECORD_KERNEL_ONLY) {
		thread.walked = (struct walked_frames){ .end = WALK_REACHED_ROOT };
	} else if (record->end == WALK_GOES_ON) {
		rule_uploader_add_process(uploader, process, record_details(record)->program);
		rule_uploader_update_process(uploader, process);
	} else if (record->end == WALK_UNREADABLE && !record->user_depth) {
		/* The ring had no room for a copy, and the walk had not left its first frame. */
		thread.walked.frames = (struct addresses){ &record->ip, 1 };
		thread.walked.stamp = process->space.stamp;
	} else if (record->user_depth && record->stamp != process->space.stamp) {
		rule_uploader_update_process(uploader, process);
	}
	struct stack *stack = thread.walked.end
				      ? capture_build_stack(capture, &thread)
				      : finish_in_copies(record, capture, thread, uploader);
	if (stack->end == WALK_UNREADABLE)
		rule_uploader_add_files(uploader, stack);
	if (needs_instance)
		managed_records_tell(managed, process);
	return stack;
}
