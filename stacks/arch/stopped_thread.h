/* The registers of a thread in a ptrace stop. */
#pragma once

#include <sys/types.h>

#include "stacks/arch/registers.h"

/* Reads them. Where the stop has broken off a system call, it also makes that call start again. */
bool stopped_thread_read(pid_t tid, struct registers *registers);
