/* Takes such a sample apart, in the ring, and walks the copy. */
#include "collectors/perf/copied_stack.h"

#include <errno.h>

#include "stacks/stack_builder.h"

void perf_attr_add_stack(struct perf_event_attr *attr, uint32_t copy_size)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = registers_perf_mask();
	attr->sample_stack_user = copy_size;
}

/* An exec or an exit has taken away the program to which the registers belong. */
static bool is_between_programs(struct process *process, const struct registers *registers,
				const struct stack_memory *memory)
{
	bool is_in_system_call = registers->values[REGISTER_AX] == (uint64_t)-ENOSYS;
	struct process_address ip = { registers->values[REGISTER_IP] };
	return is_in_system_call &&
	       (memory->size == 0 ||
		(!process->read_time && !address_space_find(&process->space, ip)));
}

void copied_stack_unwind(const struct perf_sample_start *record, struct capture *capture,
			 struct sample *sample)
{
	const uint64_t *word = (const uint64_t *)(record + 1);
	uint64_t chain_length = *word++;
	const uint64_t *kernel = word, *user = word;
	word += chain_length;
	while (user < word && *user != (uint64_t)PERF_CONTEXT_USER)
		user++;
	while (kernel < user && *kernel >= (uint64_t)PERF_CONTEXT_MAX)
		kernel++;
	uint64_t kernel_depth = user - kernel;

	/* The user's part starts with its mark and the instruction pointer. */
	user = MIN(user + 2, word);
	struct stack_memory memory = { .chain = user, .chain_length = word - user };
	if (*word++ != PERF_SAMPLE_REGS_ABI_NONE) {
		registers_from_perf(&sample->registers, word);
		word += REGISTER_COUNT;
		uint64_t room = *word++;
		memory.start = sample->registers.values[REGISTER_SP];
		memory.bytes = (const uint8_t *)word;
		memory.size = room ? word[room / sizeof(*word)] : 0;
	}

	struct process *process = sample->thread->process;
	struct stack_builder builder = stack_begin(capture, process, sample->time);
	enum walk_end end =
		stack_add_kernel(&builder, kernel, kernel_depth, capture->deepest_kernel_stack);
	bool is_kernel_only =
		!sample->registers.values[REGISTER_IP] ||
		(kernel_depth && is_between_programs(process, &sample->registers, &memory));
	if (!end)
		end = is_kernel_only ? WALK_REACHED_ROOT
				     : stack_walk(&builder, &sample->registers, false, &memory);
	sample->stack = stack_finish(&builder, end);
}
