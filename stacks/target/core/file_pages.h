/* A core's memory, and with it what a core leaves out: the pages that its process had mapped
 * read-only from its programs and libraries, and from the JVM's archives of classes. */
#pragma once

#include "stacks/target/core/core_process.h"

/* @dead must outlive it. */
struct target_memory *file_pages_new(struct core_process *dead);
void file_pages_free(struct target_memory *memory);
