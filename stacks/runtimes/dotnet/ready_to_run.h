/* The bounds of precompiled .NET methods, from the table of functions in their assembly. */
#pragma once

#include <stdint.h>

/* The size of the function that holds @offset in the file @fd, and in @lead how far before that it
 * starts. 0 where there is none. The handlers that follow a method count towards it, but have
 * bounds of their own too. Nothing in the file is trusted. */
uint32_t ready_to_run_find(int fd, uint64_t offset, uint32_t *lead);
