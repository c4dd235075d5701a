/* A thread that passes a probe is for a moment behind a breakpoint, and may then run a copy of the
 * probed instruction in the `[uprobes]` area. This finds where it is in its own code. */
#pragma once

#include "collectors/capture.h"
#include "collectors/events/kernel_event.h"

struct probed_code;

struct probed_code *probed_code_new(void);
void probed_code_free(struct probed_code *code);

/* Learns an address from a @hit of @probe. */
void probed_code_add_hit(struct probed_code *code, const struct kernel_event *probe,
			 const struct sample *hit);

/* Corrects the instruction pointer of any other @sample. */
void probed_code_move_out(struct probed_code *code, struct sample *sample, bool is_in_kernel);

/* After a drain: forgets the processes that have ended. */
void probed_code_sweep(struct probed_code *code);
