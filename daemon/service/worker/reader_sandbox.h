/* Confines a reader, which follows the pointers of a process that may be hostile. */
#pragma once

#include <stdbool.h>

void reader_sandbox_limit_memory(void);

/* From now on this process, which has given up its rights, can only use its memory and the
 * descriptors that it has. It ends with its parent. */
bool reader_sandbox_enter(void);
