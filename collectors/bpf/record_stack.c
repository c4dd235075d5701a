/* The host's share of a BPF walk. */
#include "collectors/bpf/record_stack.h"

#include <sys/syscall.h>

#include "arch/step.h"

/* Adds what the host needs to finish the walk. */
static void add_details(struct thread_capture *thread, const struct stack_record *record,
			struct registers *registers, struct copied_memory *copy)
{
	const struct record_details *details = record_details(record);
	const struct stack_pages *pages = details->copies;
	const uint8_t *bytes = (const uint8_t *)(details + 1);
	*copy = (struct copied_memory){ .ranges = {
						{ pages[0].start, pages[0].size, bytes },
						{ pages[1].start, pages[1].size,
						  bytes + pages[0].size },
					} };
	*registers = (struct registers){ 0 };
	if (record->flags & RECORD_RESUMES)
		cursor_to_registers(&details->cursor, registers);
	else
		registers_from_kernel(registers, &details->registers);
	int64_t call = kernel_system_call(&details->registers);
	thread->registers = registers;
	thread->memory = copied_memory_open(copy);
	thread->starts_at_caller = details->cursor.is_caller;
	thread->may_be_in_exec = call == SYS_execve || call == SYS_execveat;
}

struct stack *record_stack(const struct stack_record *record, struct capture *capture,
			   struct process *process, struct rule_uploader *uploader)
{
	const uint64_t *addresses = record_addresses(record);
	struct thread_capture thread = {
		.process = process,
		.time = record->time,
		.kernel = { addresses, record->kernel_depth },
		.kernel_limit = MIN(capture->deepest_kernel_stack, DEEPEST_KERNEL_STACK),
		.walked = { { addresses + record->kernel_depth, record->user_depth },
			    record->end,
			    record->stamp,
			    record->rules_hash },
		.observer = &rule_uploader_observer,
		.observer_data = uploader,
	};
	struct registers registers;
	struct copied_memory copy;
	if (record->flags & RECORD_KERNEL_ONLY) {
		thread.walked = (struct walked_frames){ .end = WALK_REACHED_ROOT };
	} else if (record->end == WALK_GOES_ON) {
		add_details(&thread, record, &registers, &copy);
		rule_uploader_add_process(uploader, process, record_details(record)->program);
		rule_uploader_update_process(uploader, process);
	} else if (record->end == WALK_UNREADABLE && !record->user_depth) {
		/* The ring had no room for a copy, and the walk had not left its first frame. */
		thread.walked.addresses = (struct addresses){ &record->ip, 1 };
		thread.walked.stamp = process->space.stamp;
	} else if (record->user_depth && record->stamp != process->space.stamp) {
		rule_uploader_update_process(uploader, process);
	}
	struct stack *stack = capture_build_stack(capture, &thread);
	if (stack->end == WALK_UNREADABLE)
		rule_uploader_add_files(uploader, stack);
	return stack;
}
