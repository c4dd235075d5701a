/* libprofd-agent: a program's own events, spans, labels and counters, for profd to record.
 *
 * Link with `pkg-config --cflags --libs profd-agent`; there is nothing to set up. Every function
 * may be called from any thread and from a signal handler, copies its text, keeps errno, and is no
 * cancellation point. None waits for profd, unless a recording asked for --lossless. */
#pragma once

#include <stdint.h>

#include <profd/fields.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROFD_API __attribute__((visibility("default")))
#if defined(__clang__)
#define PROFD_WITHOUT_PLT
#else
#define PROFD_WITHOUT_PLT __attribute__((noplt))
#endif

/* Raises an event of <profd/catalogue.h>: PROFD_RAISE(gc_resize, heap_size()).
 * While the event is disabled, the arguments are not evaluated. */
#define PROFD_RAISE(...) PROFD_RAISE_SPLIT(PROFD_FIRST(__VA_ARGS__, ~), __VA_ARGS__)

/* Whether a recording listens to the event, or the agent keeps it for later ones. */
#define PROFD_ENABLED(event)                                                                     \
	(__builtin_expect(__atomic_load_n(&profd_listeners[PROFD_ID_##event], __ATOMIC_RELAXED), \
			  0) != 0)

/* Spans nest in each thread, up to 30 deep. A name is cut at 63 bytes, and then ends in "...". */
PROFD_API void profd_span_begin(const char *name);
PROFD_API void profd_span_end(void);

/* Labels all that this thread does from now on. A NULL or empty @value removes the label.
 * A thread has up to 16; a key is cut in that way at 31 bytes, and a value at 95. */
PROFD_API void profd_label_set(const char *key, const char *value);

/* Reports the present value of a quantity, such as the length of a queue. */
PROFD_API void profd_counter(const char *name, double value);

/* Raises `failfast` with the caller's stack, writes @message to standard error, has a crash report
 * written if those are on, and aborts. */
PROFD_API __attribute__((noreturn)) void profd_failfast(const char *message);

/* How many recordings listen to an event, given as PROFD_ID_name. */
PROFD_API unsigned profd_listener_count(unsigned event);

/* Stops counting recordings that were killed. Otherwise only a raise notices, once room runs out.
 */
PROFD_API void profd_drop_dead_listeners(void);

/* The agent's clock, in a unit of its own, for fields of the type `duration`. */
PROFD_API uint64_t profd_clock(void);

/* The shortest distance between sampled allocations that a recording asks for, in bytes; 0 when
 * none listens to @event. */
PROFD_API uint64_t profd_allocation_interval(unsigned event);

/* For a runtime that has something to raise when a recording ends, such as counts of coverage.
 * One thread calls this, and sleeps in it until a recording is about to end; that recording then
 * waits for profd_closing_answer(). Returns 0 at once if the agent could not start, else 1. */
PROFD_API int profd_closing_wait(void);
PROFD_API void profd_closing_answer(void);

/* Starts the agent, for code that runs before its constructor. Does nothing the second time. */
PROFD_API void profd_start(void);

/* The values of the catalogue's `kind`, `phase`, `direction`, `root_types` and `action` fields. */
enum profd_gc_phase {
	PROFD_GC_START = 0,
	PROFD_GC_END = 5,
	PROFD_GC_PRE_STOP_WORLD = 6,
	PROFD_GC_POST_STOP_WORLD = 7,
	PROFD_GC_PRE_START_WORLD = 8,
	PROFD_GC_POST_START_WORLD = 9
};

enum profd_root_type {
	PROFD_ROOT_STACK,
	PROFD_ROOT_FINALIZER,
	PROFD_ROOT_HANDLE,
	PROFD_ROOT_OTHER,
	PROFD_ROOT_MISC,
	PROFD_ROOT_PINNING = 1 << 8,
	PROFD_ROOT_WEAK = 1 << 9,
	PROFD_ROOT_INTERIOR = 1 << 10
};

enum profd_transition { PROFD_TO_NATIVE, PROFD_FROM_NATIVE };
enum profd_call_value { PROFD_CALL_THIS, PROFD_CALL_ARGUMENT, PROFD_CALL_LOCAL, PROFD_CALL_RESULT };
enum profd_lock_kind { PROFD_LOCK_MUTEX, PROFD_LOCK_READ, PROFD_LOCK_WRITE };

enum profd_mapping_action {
	/* The range is about to be unmapped, or now holds a file. */
	PROFD_MAPPING_REMOVED,
	/* It is a new anonymous mapping, which cannot or can be written. */
	PROFD_MAPPING_RESERVED,
	PROFD_MAPPING_WRITABLE,
	/* Whatever it holds has been made writable, or inaccessible. */
	PROFD_MAPPING_OPENED,
	PROFD_MAPPING_CLOSED,
	/* mremap() is about to give the range up; and has returned this one, which is empty if it
	 * failed. The `detail` pairs the two. */
	PROFD_MAPPING_REMAP_BEGIN,
	PROFD_MAPPING_REMAP_END
};

/* The bits of any other action's `detail`. */
enum profd_mapping_flag { PROFD_MAPPING_NORESERVE = 1, PROFD_MAPPING_EXECUTABLE = 2 };

/* The rest serves the macros above. */

enum profd_event_id {
#define PROFD_EVENT(id, name, ...) PROFD_ID_##name = (id),
#include <profd/catalogue.h>
#undef PROFD_EVENT
	PROFD_ID_LIMIT = 1024
};

/* A page of its own, over which the agent maps the memory that recordings write. */
#ifdef __x86_64__
PROFD_API extern uint8_t profd_listeners[4096] __attribute__((aligned(4096)));
#else
PROFD_API extern uint8_t profd_listeners[65536] __attribute__((aligned(65536)));
#endif

/* One word for each field; text and arrays are pointers. */
PROFD_API PROFD_WITHOUT_PLT void profd_raise_words(unsigned event, const uint64_t *words);

static inline uint64_t profd_word_of_real(double value)
{
	uint64_t word;
	__builtin_memcpy(&word, &value, sizeof(word));
	return word;
}

#ifdef __cplusplus
#define PROFD_WORD_OF_SIGNED(value) static_cast<uint64_t>(value)
#define PROFD_WORD_OF_TEXT(value) reinterpret_cast<uintptr_t>(value)
#else
#define PROFD_WORD_OF_SIGNED(value) (uint64_t)(value)
#define PROFD_WORD_OF_TEXT(value) (uintptr_t)(value)
#endif
#define PROFD_WORD_OF_ARRAY PROFD_WORD_OF_TEXT
#define PROFD_WORD_OF_REAL profd_word_of_real
#define PROFD_WORD_OF_WORD(value) value
#define PROFD_C_TYPE_WORD uint64_t
#define PROFD_C_TYPE_SIGNED int64_t
#define PROFD_C_TYPE_REAL double
#define PROFD_C_TYPE_TEXT const char *
#define PROFD_C_TYPE_ARRAY const uint64_t *
#define PROFD_PARAMETER(type, name) PROFD_TYPE_##type(PROFD_C_TYPE_) name##_
#define PROFD_WORD(type, name) PROFD_TYPE_##type(PROFD_WORD_OF_)(name##_)

#define PROFD_EVENT(id, name, group, ...)                                           \
	static inline __attribute__((always_inline)) void profd_raise_##name(       \
		PROFD_FIELDS(PROFD_PARAMETER, PROFD_COMMA, void, __VA_ARGS__))      \
	{                                                                           \
		const uint64_t words[] = { PROFD_FIELDS(PROFD_WORD, PROFD_COMMA, 0, \
							__VA_ARGS__) };             \
		profd_raise_words(id, words);                                       \
	}
#include <profd/catalogue.h>
#undef PROFD_EVENT

/* Standard C wants an argument for "...", so an event without fields takes a path of its own. */
#define PROFD_FIRST(first, ...) first
#define PROFD_RAISE_SPLIT(event, ...)                                                            \
	PROFD_RAISE_IF(event,                                                                    \
		       PROFD_EIGHTH(__VA_ARGS__, PROFD_REST, PROFD_REST, PROFD_REST, PROFD_REST, \
				    PROFD_REST, PROFD_REST, PROFD_NO_REST, ~)(__VA_ARGS__))
#define PROFD_REST(first, ...) (__VA_ARGS__)
#define PROFD_NO_REST(first) ()
#define PROFD_RAISE_IF(event, arguments)                                                           \
	do {                                                                                       \
		if (__builtin_expect(                                                              \
			    __atomic_load_n(&profd_listeners[PROFD_ID_##event], __ATOMIC_RELAXED), \
			    0))                                                                    \
			profd_raise_##event arguments;                                             \
	} while (0)

#ifdef __cplusplus
}
#endif
