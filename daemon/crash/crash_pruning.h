/* Keeps the folder of crash reports within its limits. */
#pragma once

#include <stdint.h>

/* Removes crashes until at most @count are left, within MOST_CRASH_BYTES. Repeats of a bug go
 * first, so a crash loop pushes out no other bug; then the oldest of the user who takes the most
 * room. None being written goes, and those that the caller may not read neither go nor count. */
void crash_folder_prune(int folder, uint32_t count);
