/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel's counts of a process's pages that are not writable. BPF and the host compile this. */
#pragma once

#include <stdint.h>

/* They wrap around, so only their differences tell something. */
struct memory_sizes {
	uint16_t code_pages, other_pages;
};
