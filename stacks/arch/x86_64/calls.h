/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The system calls that newer architectures lack. There, each is another number below -1. */
#pragma once

#include <asm/unistd.h>

#define CALL_POLL __NR_poll
#define CALL_SELECT __NR_select
#define CALL_EPOLL_WAIT __NR_epoll_wait
