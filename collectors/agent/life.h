/* Shows an agent that this process lives, through a word that the kernel marks at its death. The
 * agent needs neither a descriptor nor a system call to see that. */
#pragma once

#include <stdint.h>

/* Makes the word at @offset in the memfd @fd a robust futex of the calling thread, which must
 * outlive the result. The thread can then use no robust mutex. NULL where the word cannot be
 * mapped, or the agent is still freeing it from an earlier holder. */
struct life *life_hold(int fd, uint64_t offset);

void life_release(struct life *life);
