/* Where the library that holds the wrappers has more to do. */
#pragma once

/* Runs first in each new thread, if it is defined. */
__attribute__((weak, visibility("hidden"))) void threads_on_start(void);

/* After a thread has named itself through prctl(), if it is defined. */
__attribute__((weak, visibility("hidden"))) void threads_on_rename(const char *name);
