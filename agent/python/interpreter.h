/* The CPython that the process has loaded, if it has one. */
#pragma once

#include <link.h>

#include "stacks/runtimes/managed/frames.h"

struct interpreter {
	/* Its kind is NO_RUNTIME while there is none. A reader may meet a change half-way, since no
	 * layout can make it fault. */
	struct runtime_instance instance;
	/* Of the anchor. */
	uint64_t anchor_size;
	/* The handle of its image. */
	uintptr_t image;
	bool is_under_valgrind;
};

extern struct interpreter interpreter __attribute__((visibility("hidden")));

/* Hold the loader's list for both. The first returns whether it has found one. */
bool interpreter_on_load(const struct dl_phdr_info *info);
void interpreter_on_unload(uintptr_t image);

/* Its code maps @size bytes. If that is an arena, recordings say how small objects are counted. */
void interpreter_on_mapping(size_t size);

static inline bool interpreter_has_code_at(uint64_t address)
{
	return address - interpreter.instance.code_start < interpreter.instance.code_size;
}

/* The main interpreter's GIL lies there, with its mutex and its condition variable. */
static inline bool interpreter_anchor_holds(const void *address)
{
	return (uintptr_t)address - interpreter.instance.anchor < interpreter.anchor_size;
}
