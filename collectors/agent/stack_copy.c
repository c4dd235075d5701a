/* Parts a goroutine's stack from the thread's, where the agent has added one. */
#include "collectors/agent/stack_copy.h"

#include <glib.h>

static bool turn_to_part(struct stack_memory *memory, uint64_t address)
{
	const struct stack_copy *copy = (struct stack_copy *)memory;
	for (size_t i = 0; i < G_N_ELEMENTS(copy->parts); i++) {
		if (stack_memory_holds(&copy->parts[i], address)) {
			*memory = copy->parts[i];
			return true;
		}
	}
	return false;
}

void stack_copy_open(struct stack_copy *copy, const struct abi_stack *stack)
{
	const uint8_t *bytes = (const uint8_t *)(stack + 1);
	copy->memory = (struct stack_memory){ stack->registers.sp, stack->size, .bytes = bytes };
	if (stack->size < sizeof(struct abi_goroutine))
		return;
	uint64_t both = stack->size - sizeof(struct abi_goroutine);
	const struct abi_goroutine *goroutine = (const void *)(bytes + both);
	if (goroutine->seal != abi_goroutine_seal(stack) || goroutine->size > both)
		return;
	uint64_t own = both - goroutine->size;
	copy->parts[0] = copy->memory =
		(struct stack_memory){ stack->registers.sp, own, bytes, .fetch = turn_to_part };
	copy->parts[1] = (struct stack_memory){ goroutine->sp, goroutine->size, bytes + own,
						.fetch = turn_to_part };
	copy->parts[2] = (struct stack_memory){ goroutine->g, 2 * sizeof(uint64_t),
						(const uint8_t *)&goroutine->stack_bottom,
						.fetch = turn_to_part };
}
