/* The table of runtimes, and how each is recognised. */
#pragma once

#include "stacks/runtimes/runtime.h"

extern const struct runtime dotnet_runtime, go_runtime, hotspot_runtime, mono_runtime,
	python_runtime, v8_runtime;

/* Ends with NULL. */
extern const struct runtime *const runtimes[];

/* A bit for each row. */
typedef uint32_t runtime_set;

/* The runtime that a process runs, by its mappings; or NULL. */
const struct runtime *runtime_of_process(const struct process *process);

runtime_unwinder_finder runtime_unwinder_of;

/* For the runtimes that have a reader. */
bool runtime_detect(struct image *image, struct runtime_file *file);
/* That of the runtime whose files usually have the name of @path; or NULL. */
const struct managed_reader *runtime_reader_of_name(const char *path);
const struct managed_reader *runtime_reader(enum runtime_kind kind);

/* An engine_set. */
uint32_t runtimes_engines(runtime_set set);

/* Those that the command @words needs prepared, as far as can be told. */
runtime_set runtimes_of_command(char **words);
