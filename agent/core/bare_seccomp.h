/* Finds code that installs a seccomp filter by a system call instruction of its own, past libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether @code holds such a call, with its number as a constant. Any bytes are safe, and it reads
 * no others. */
bool bare_seccomp_is_in(const uint8_t *code, size_t size);
