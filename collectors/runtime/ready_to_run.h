/* The bounds of precompiled .NET methods, from the table of functions in their assembly. */
#pragma once

#include <stdint.h>

/* The size of the method that starts at @offset in the file @fd, with its exception handlers.
 * 0 where no method starts there. Nothing in the file is trusted. */
uint32_t ready_to_run_method_size(int fd, uint64_t offset);
