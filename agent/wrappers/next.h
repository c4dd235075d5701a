/* Reaches the definition that a program would have used without profd's libraries. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "agent/core/thread.h"

struct next {
	void *_Atomic found;
	const char *name;
};

/* All of this library's entries, some with the same name. */
extern struct next next_first[] __asm__("__start_profd_next") __attribute__((visibility("hidden")));
extern struct next next_end[] __asm__("__stop_profd_next") __attribute__((visibility("hidden")));

/* Makes every look-up, the first time. It is called before the program can load anything more. */
void next_resolve_all(void);

#ifdef PROFD_INJECTED
/* Each injected wrapper but free()'s checks that this word still has this value. */
struct gate {
	const _Atomic uint64_t *_Atomic word;
	_Atomic uint64_t value;
};

extern struct gate gate __attribute__((visibility("hidden")));

/* May undo the routing. It never waits, and is safe wherever a wrapper may be called. */
__attribute__((cold)) void gate_review(void);

/* The word's load is plain, so that it can be part of the comparison. Each call makes it anew. */
static inline bool gate_is_due(void)
{
	const void *word = atomic_load_explicit(&gate.word, memory_order_relaxed);
	uint64_t value = atomic_load_explicit(&gate.value, memory_order_relaxed);
	return unlikely(*(const uint64_t *)word != value);
}
#else
#define gate_is_due() false
#define gate_review() ((void)0)
#endif

/* NEXT() includes this. */
static inline void gate_pass(void)
{
	if (gate_is_due())
		gate_review();
}

/* The next definition of @name, or NULL. The linker gathers all these entries into one array. */
#define NEXT_NAMED(name)                                                                           \
	({                                                                                         \
		static struct next entry                                                           \
			__attribute__((section("profd_next"), aligned(8), used)) = { NULL, name }; \
		gate_pass();                                                                       \
		if (unlikely(!atomic_load_explicit(&entry.found, memory_order_relaxed)))           \
			next_resolve_all();                                                        \
		atomic_load_explicit(&entry.found, memory_order_relaxed);                          \
	})
#define NEXT(function) ((__typeof__(&(function)))NEXT_NAMED(#function))

/* Holds after any NEXT(). A sanitizer judges a call by its caller and its stack, so then a wrapper
 * must end in a tail call, which leaves no trace of it. */
extern bool next_is_sanitized;
