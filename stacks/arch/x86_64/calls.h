/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What differs in system calls between architectures. */
#pragma once

#include <asm/unistd.h>

/* `syscall`. A call with the 32-bit numbers returns behind an `int $0x80`, however it was made. */
#define NATIVE_CALL_INSTRUCTION \
	{                       \
		0x0f, 0x05      \
	}

/* The calls that newer architectures lack. There, each is another number below -1. */
#define CALL_PAUSE __NR_pause
#define CALL_POLL __NR_poll
#define CALL_DUP2 __NR_dup2
#define CALL_SELECT __NR_select
#define CALL_EPOLL_WAIT __NR_epoll_wait
