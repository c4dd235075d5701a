/* One address of the kernel undoes its random placement, so a profile keeps none. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* On every architecture of ours, the kernel has the upper half. */
static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

/* A copy of @text, to be freed, with "[kernel]" for each that it spells in hexadecimal. */
char *without_kernel_addresses(const char *text);
