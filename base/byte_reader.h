/* Takes fields off the front of bytes that nobody vouches for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
	const uint8_t *at;
	size_t left;
};

/* Both are false, and change nothing, where fewer than @size are left. */
static inline bool bytes_skip(struct bytes *bytes, size_t size)
{
	if (bytes->left < size)
		return false;
	*bytes = (struct bytes){ bytes->at + size, bytes->left - size };
	return true;
}

static inline bool bytes_take(struct bytes *bytes, void *to, size_t size)
{
	if (bytes->left >= size)
		memcpy(to, bytes->at, size);
	return bytes_skip(bytes, size);
}
