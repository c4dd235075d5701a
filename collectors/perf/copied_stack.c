/* Takes such a sample apart, in the ring, and walks the copy. */
#include "collectors/perf/copied_stack.h"

#include "collectors/remap_watch.h"

void perf_attr_add_stack(struct perf_event_attr *attr, uint32_t copy_size)
{
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = registers_perf_mask();
	attr->sample_stack_user = copy_size;
}

void copied_stack_unwind(const uint64_t *word, const uint32_t **raw, struct probed_code *probed,
			 struct capture *capture, struct sample *sample)
{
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
	struct addresses chain = { user, word - user };
	if (raw) {
		*raw = (const uint32_t *)word;
		word += (sizeof(**raw) + **raw) / sizeof(*word);
	}
	struct copied_memory copy = { 0 };
	if (*word++ != PERF_SAMPLE_REGS_ABI_NONE) {
		registers_from_perf(&sample->registers, word);
		if (probed)
			probed_code_move_out(probed, sample, kernel_depth > 0);
		word += REGISTER_COUNT;
		uint64_t room = *word++;
		copy.ranges[0] = (struct memory_range){ sample->registers.values[REGISTER_SP],
							room ? word[room / sizeof(*word)] : 0,
							(const uint8_t *)word };
		remap_watch_add_copy(capture->remaps, sample->thread, copy.ranges[0].start,
				     copy.ranges[0].size);
	}

	struct process *process = sample->thread->process;
	bool is_in_system_call = kernel_depth && registers_are_in_system_call(&sample->registers);
	struct thread_capture thread = {
		.process = process,
		.tid = sample->thread->tid,
		.time = sample->time,
		.kernel = { kernel, kernel_depth },
		.kernel_limit = capture->deepest_kernel_stack,
		/* With no stack to copy, an exec or an exit has taken the program away. */
		.walked.end = is_in_system_call && !copy.ranges[0].size ? WALK_REACHED_ROOT
									: WALK_GOES_ON,
		.registers = &sample->registers,
		.memory = copied_memory_open(&copy),
		.chain = chain,
		.cannot_take_managed = true,
		.may_be_in_exec = is_in_system_call && !process->read_time,
	};
	sample->stack = capture_build_stack(capture, &thread);
}
