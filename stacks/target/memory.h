/* Reads a target's memory, which it does not notice. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Of the process that has the thread @tid. Returns the number of bytes, which is short where the
 * mapping ends; or -1 with errno set. */
ssize_t process_memory_read(pid_t tid, uint64_t address, void *to, size_t size);

/* For a process that has one target and no right to read it: all reads go to @descriptor, the
 * target's /proc/PID/mem, which another has opened. Call it once, before any thread starts. */
void process_memory_use(int descriptor);
