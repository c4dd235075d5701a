/* Which instructions the kernel can put a probe's breakpoint on, with no effect on the program, and
 * where a thread is while it passes one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stacks/arch/registers.h"

/* As many bytes as it may look at. */
#define BREAKPOINT_CONTEXT 16

/* Why the instruction at @code must not get one, as a constant; or NULL. */
const char *breakpoint_danger(const uint8_t *code, size_t available, bool must_be_nop);

/* How far @ip is into the copy of a probed instruction that the kernel steps through. */
uint64_t breakpoint_offset_in_copy(uint64_t ip);

/* For a thread in the kernel: if it is passing the probe at @address, makes its ip agree with its
 * sp, and returns true. @hit_sp is the sp of an earlier hit there. */
bool breakpoint_settle(struct registers *registers, uint64_t address, uint64_t hit_sp);
