/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells the program of one exec, which its forks share. BPF and the host both compile this. */
#pragma once

#include <stdint.h>

static inline uint64_t program_mark_of(uint64_t code_end, uint64_t stack_start)
{
	return code_end * 31 + stack_start;
}
