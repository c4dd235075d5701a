/* Skips a translation's values to find its frames. */
#include "stacks/runtimes/v8/translation.h"

#include <string.h>

#include "stacks/runtimes/v8/layout.h"
#include "stacks/runtimes/v8/numbers.h"

/* The first two operations start a function's frame, and the next two a builtin's. */
#define FUNCTION_OPERATIONS 2
#define FRAME_OPERATIONS 4
#define MOST_OPERANDS 6
#define MOST_OPERATIONS 4096

struct operation {
	uint8_t code;
	uint64_t operands[MOST_OPERANDS];
};

/* A digit for each operation. The last one repeats operations of an earlier translation, and so do
 * all codes after it, which say how many. */
static const char *operand_counts(uint32_t version)
{
	return version == V8_VERSION(12, 4)   ? "5333213432103311111111111111111101111121"
	       : version == V8_VERSION(13, 6) ? "643321343331003311101111111111111111101111121"
					      : NULL;
}

static bool take_operation(struct numbers *numbers, const char *counts, size_t kinds,
			   struct operation *operation)
{
	if (numbers->at == numbers->end)
		return false;
	*operation = (struct operation){ .code = *numbers->at++ };
	int count = operation->code < kinds ? counts[operation->code] - '0' : 0;
	for (int i = 0; i < count; i++)
		if (!take_number(numbers, &operation->operands[i]))
			return false;
	return true;
}

/* The lowest bit is the sign. */
static int32_t signed_operand(const struct operation *operation, int index)
{
	uint64_t operand = operation->operands[index];
	int32_t size = (int32_t)(operand >> 1 & INT32_MAX);
	return operand & 1 ? -size : size;
}

size_t v8_translation_decode(const uint8_t *bytes, size_t size, size_t start, uint32_t version,
			     struct v8_translated_frame *frames, size_t room)
{
	const char *counts = operand_counts(version);
	if (!counts || start >= size)
		return 0;
	size_t kinds = strlen(counts), count = 0;
	struct numbers own = { bytes + start, bytes + size };
	/* It has the distance to the earlier translation, and the numbers of all frames and of
	 * these. */
	struct operation head, operation, earlier;
	if (!take_operation(&own, counts, kinds, &head) || head.operands[0] > start)
		return 0;
	struct numbers base = { bytes + start - head.operands[0], bytes + start };
	bool has_earlier = take_operation(&base, counts, kinds, &earlier);
	uint64_t repeats = 0;
	int32_t left = signed_operand(&head, 2);
	for (int turn = 0; left > 0 && turn < MOST_OPERATIONS; turn++) {
		has_earlier = has_earlier && take_operation(&base, counts, kinds, &earlier);
		if (!repeats && !take_operation(&own, counts, kinds, &operation))
			return 0;
		if (!repeats && operation.code >= kinds - 1)
			repeats = operation.code < kinds ? operation.operands[0]
							 : operation.code - kinds;
		if (repeats) {
			if (!has_earlier)
				return 0;
			operation = earlier;
			repeats--;
		}
		left -= operation.code < FRAME_OPERATIONS;
		if (operation.code >= FUNCTION_OPERATIONS)
			continue;
		if (count == room)
			return 0;
		frames[count++] = (struct v8_translated_frame){ signed_operand(&operation, 0),
								signed_operand(&operation, 1) };
	}
	return left ? 0 : count;
}
