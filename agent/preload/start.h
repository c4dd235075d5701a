/* What each part of the preload library does as the program starts. */
#pragma once

/* Raises the events of objects that were loaded or unloaded since the last call. */
void images_update(void);
void malloc_start(void);
void new_start(void);
void threads_start_main(void);
