/* The kinds of address, as types, so that mixing them does not compile. */
#pragma once

#include <stdint.h>

/* Where the target runs it. */
struct process_address {
	uint64_t value;
};

/* Where the ELF file places it. */
struct file_address {
	uint64_t value;
};
