/* A thread as a core file's NT_PRSTATUS note has it. */
#pragma once

#include <sys/procfs.h>
#include <sys/types.h>

#include "stacks/arch/registers.h"

struct core_thread {
	pid_t tid;
	struct registers registers;
	/* The call that it was in; negative for none. */
	int64_t system_call;
	/* The dump broke off its wait in that call. */
	bool was_waiting;
};

struct core_thread core_thread_of(const struct elf_prstatus *status);
