/* The numbers of any length that V8's tables consist of. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct numbers {
	const uint8_t *at, *end;
};

/* Seven bits in each byte, the lowest first. */
static inline bool take_number(struct numbers *numbers, uint64_t *number)
{
	*number = 0;
	for (unsigned shift = 0; shift < 64 && numbers->at < numbers->end; shift += 7) {
		uint8_t byte = *numbers->at++;
		*number |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}
