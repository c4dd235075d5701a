/* Private versions of the string functions that the agent calls, or that the compiler calls for it.
 * A sanitizer intercepts libc's. It would take the agent's lock-free copies for races, and would
 * itself crash where the agent runs before the sanitizer has set up the process or the thread. */
#include <stddef.h>
#include <stdint.h>

#include "agent/arch/system.h"

#define PRIVATE __attribute__((visibility("hidden")))
/* Below this size, starting the processor's string instruction takes longer than a loop. */
#define SHORT_COPY 128

typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

PRIVATE void *memcpy(void *to, const void *from, size_t size);
PRIVATE void *memset(void *to, int byte, size_t size);
PRIVATE size_t strnlen(const char *text, size_t limit);
PRIVATE size_t strlen(const char *text);
PRIVATE int strcmp(const char *left, const char *right);

void *memcpy(void *to, const void *from, size_t size)
{
	char *out = to;
	const char *in = from;
	if (size >= SHORT_COPY) {
		system_copy(to, from, size);
		return to;
	}
	for (; size >= 8; size -= 8, in += 8, out += 8)
		*(loose_word *)out = *(const loose_word *)in;
	while (size--)
		*out++ = *in++;
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	system_fill(to, byte, size);
	return to;
}

size_t strnlen(const char *text, size_t limit)
{
	size_t length = 0;
	while (length < limit && text[length])
		length++;
	return length;
}

size_t strlen(const char *text)
{
	return strnlen(text, SIZE_MAX);
}

int strcmp(const char *left, const char *right)
{
	while (*left && *left == *right)
		left++, right++;
	return (unsigned char)*left - (unsigned char)*right;
}
