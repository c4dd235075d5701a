/* What lies at a borrowed thread's stack pointer when it enters the stub. */
#pragma once

#include <ucontext.h>

#include "stacks/arch/borrowed_thread.h"

/* Where the saved vector registers have their description, if XSAVE has saved them. */
#define XSAVE_SOFTWARE_BYTES 464

struct load_frame {
	/* The kernel's ucontext, for rt_sigreturn(). */
	uint64_t flags, link;
	stack_t signal_stack;
	mcontext_t machine;
	uint64_t signal_mask;

	struct load_request request;
	uint64_t path, function;
	/* The signals whose handlers end the interrupted call, unless they have one of the flags.
	 */
	uint64_t interrupting_signals, restarting_flags;
	/* The call goes on from the kernel's restart block, which rt_sigreturn() would clear. */
	uint64_t keeps_restart_block;
	/* Room for the stub: the kernel's struct sigaction, or a set of signals. */
	uint64_t scratch[4];
};

_Static_assert(offsetof(struct load_frame, signal_mask) == offsetof(ucontext_t, uc_sigmask),
	       "the kernel reads it");

/* The stub's last part, which finishes a transfer. It pops the bytes that were moved before, rsi,
 * rdx, the flags and rip, and then skips the red zone. */
extern const uint8_t load_stub_start[], load_stub_finish[], load_stub_end[];
