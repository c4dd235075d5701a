/* Which instructions the kernel can put a probe's breakpoint on, with no effect on the program. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As many bytes as it may look at. */
#define BREAKPOINT_CONTEXT 16

/* Why the instruction at @code must not get one, as a constant; or NULL. */
const char *breakpoint_danger(const uint8_t *code, size_t available, bool must_be_nop);
