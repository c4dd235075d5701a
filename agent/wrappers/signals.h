/* What the wrapper of syscall() needs of the signals' wrappers. */
#pragma once

#include "agent/crash/crash.h"

/* As syscall(SYS_rt_sigaction, ...) would act without the agent's handlers. */
long signals_swap_kernel_action(int number, const struct kernel_action *action,
				struct kernel_action *earlier, size_t mask_size);
