/* The registers of a thread in a ptrace stop, or in a core file. */
#pragma once

#include <sys/procfs.h>
#include <sys/types.h>

#include "stacks/arch/registers.h"

/* Reads them. Where the stop has broken off a system call, it also makes that call start again. */
bool stopped_thread_read(pid_t tid, struct registers *registers);
/* In the stop at a system call's end: what that call is to return. */
void stopped_thread_set_result(pid_t tid, long result);

struct core_thread {
	pid_t tid;
	struct registers registers;
	/* The call that it was in; negative for none. */
	int64_t system_call;
	/* The dump broke off its wait in that call. */
	bool was_waiting;
};

struct core_thread core_thread_of(const struct elf_prstatus *status);

/* From the thread pointer to where glibc keeps the thread's id. */
extern const uint32_t glibc_thread_id_offset;
