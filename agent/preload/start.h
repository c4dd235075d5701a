/* What each part of the preload library does as the program starts. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* For each object that images_update() finds. The preload library and the injected one each define
 * it. */
void start_on_load(const struct dl_phdr_info *info, bool is_after_start);

/* Has recordings say so if an object that this thread has loaded throws past the wrapper. Hold the
 * loader's list. */
void dlopen_on_load(const struct dl_phdr_info *info);

/* Raises the events of objects that were loaded or unloaded since the last call. */
void images_update(void);
void malloc_start(void);
/* From now on malloc() looks for frees that no wrapper has seen. */
void malloc_watch_reuse(void);
void new_start(void);
void threads_start_main(void);
