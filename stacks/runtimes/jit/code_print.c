/* Keeps one byte in several, and takes code for replaced once most of those have changed. */
#include "stacks/runtimes/jit/code_print.h"

#include "stacks/unwind/prologue.h"

/* Strides are odd, so that the bytes are not all the padding before aligned instructions. */
#define LONGEST_STRIDE 7
#define MOST_COMPARED 48
/* Fewer could all lie within one patched call. */
#define FEWEST_COMPARED 32

struct code_print {
	uint64_t start;
	uint32_t stride, count;
	uint8_t bytes[];
};

struct code_print *code_print_take(struct target_code *target, uint64_t start, uint32_t size)
{
	if (size < FEWEST_COMPARED || size > LARGEST_FOLLOWED_FUNCTION)
		return NULL;
	g_autofree uint8_t *bytes = g_malloc(size);
	if (!target_code_read(target, start, bytes, size))
		return NULL;
	uint32_t stride = MIN(size / (4 * MOST_COMPARED) | 1, LONGEST_STRIDE),
		 count = size / stride;
	struct code_print *print = g_malloc(sizeof(*print) + count);
	*print = (struct code_print){ .start = start, .stride = stride, .count = count };
	for (size_t i = 0; i < count; i++)
		print->bytes[i] = bytes[i * stride];
	return print;
}

/* Further back may be a header, which is much the same for all code. */
struct code_print *code_print_take_around(struct target_code *target, uint64_t address)
{
	return code_print_take(target, address - MOST_COMPARED / 3, MOST_COMPARED);
}

/* It compares the bytes up to @address: new code there has its start or its header among them. */
bool code_print_differs(const struct code_print *print, struct target_code *target,
			uint64_t address)
{
	uint8_t bytes[MOST_COMPARED * LONGEST_STRIDE];
	size_t stride = print->stride, count = MIN(print->count, MOST_COMPARED);
	size_t end = CLAMP((address - print->start) / stride + 1, count, print->count);
	size_t first = end - count, changed = 0;
	if (!target_code_read(target, print->start + first * stride, bytes, count * stride))
		return false;
	for (size_t i = 0; i < count; i++)
		changed += bytes[i * stride] != print->bytes[first + i];
	return 3 * changed > 2 * count;
}
