/* The names of system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Static. NULL for a negative @number, which is the kernel's "in no system call". */
const char *system_call_name(int64_t number);
/* The way back, for a @name that system_call_name() has given. */
int64_t system_call_number(const char *name);

/* Whether its result is the size of what it has read or written. */
bool system_call_returns_bytes(int64_t number);
