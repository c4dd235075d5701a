/* What the parts of the Mono module share. Each part has a function that starts it, which Mono's
 * start-up calls before there are other threads; calling it again does no harm. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include <mono/metadata/profiler.h>
#include <profd/agent.h>

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define HANDLE(pointer) ((uint64_t)(uintptr_t)(pointer))
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

extern MonoProfilerHandle module_handle;

/* Has Mono call @callback, or nothing if that is NULL, for its event @name. */
#define LISTEN(name, callback) mono_profiler_set_##name##_callback(module_handle, callback)

static inline void free_mono_text(char **text)
{
	mono_free(*text);
}

/* Text that Mono allocated, and that the scope frees. */
#define MONO_TEXT __attribute__((cleanup(free_mono_text))) char *

/* Mixes all of @pointer's bits into the low @bits. */
static inline size_t hash_pointer(const void *pointer, unsigned bits)
{
	return HANDLE(pointer) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* What an object of @size takes of the heap. */
static inline size_t object_aligned_size(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

void class_loads_start(void);
/* Once the runtime is up, in the same thread. */
void class_loads_end_start_up(void);
void collections_start(void);
void jit_start(void);
void lifetimes_start(void);

/* Mono's entry: @description is what follows --profile=. */
__attribute__((visibility("default"))) void mono_profiler_init_profd(const char *description);
