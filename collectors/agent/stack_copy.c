/* Parts a goroutine's stack from the thread's, where the agent has added one. */
#include "collectors/agent/stack_copy.h"

struct target_memory *stack_copy_open(struct copied_memory *copy, const struct abi_stack *stack)
{
	const uint8_t *bytes = (const uint8_t *)(stack + 1);
	*copy = (struct copied_memory){ .ranges[0] = { stack->registers.sp, stack->size, bytes } };
	if (stack->size < sizeof(struct abi_goroutine))
		return copied_memory_open(copy);
	uint64_t both = stack->size - sizeof(struct abi_goroutine);
	const struct abi_goroutine *goroutine = (const void *)(bytes + both);
	if (goroutine->seal == abi_goroutine_seal(stack) && goroutine->size <= both) {
		uint64_t own = copy->ranges[0].size = both - goroutine->size;
		copy->ranges[1] =
			(struct memory_range){ goroutine->sp, goroutine->size, bytes + own };
		/* The bounds in the goroutine's record. */
		copy->ranges[2] =
			(struct memory_range){ goroutine->g, 2 * sizeof(uint64_t),
					       (const uint8_t *)&goroutine->stack_bottom };
	}
	return copied_memory_open(copy);
}
