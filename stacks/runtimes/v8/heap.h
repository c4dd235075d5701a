/* Reads objects from a heap of V8's that may change meanwhile. An object is a tagged
 * pointer, but any word may be given for one. */
#pragma once

#include "stacks/runtimes/engine/reader.h"
#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/v8/constants.h"
#include "stacks/runtimes/v8/identity.h"

/* One that only the file's symbols lead to, so it may be empty. */
struct v8_table {
	bool was_sought;
	struct range range;
};

/* What naming needs to know of one build of V8, besides struct v8_layout. */
struct v8_heap_layout {
	/* Instance types. A version that lacks one has V8_NO_TYPE. */
	uint16_t scope_type, oddball_type, bytes_type, trusted_bytes_type, interpreter_data_type;
	uint16_t shared_flags;
	/* Indexes in an optimised code's data. */
	uint16_t data_literals, data_inlinings;
	struct v8_table bytecode_sizes, builtins, isolate_count;
};

#define V8_NO_TYPE UINT16_MAX
/* The type of all that is none of V8's own objects. */
#define V8_DAMAGED (UINT16_MAX - 1)
#define V8_FIRST_NONSTRING_TYPE 128
/* Of every kind of array. */
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_START 16

void v8_heap_layout_read(const struct v8_constants *constants, struct v8_heap_layout *layout);

#define V8_KNOWN_MAPS 256
#define V8_LONGEST_SOURCE (128 << 20)

struct v8_heap {
	const struct engine_target *target;
	uint32_t version;
	const struct v8_layout *layout;
	struct v8_heap_layout *heap_layout;
	/* The words that were relied on since v8_heap_begin(), each after its address. */
	GArray *words;
	/* How much more source the naming of one site may go through. */
	int32_t characters_left;
	/* That of the frame which is being named. */
	uint64_t thread_mark;
	/* The last that was read. It knows some maps too. */
	struct v8_function function;
	/* The maps of V8's own kinds of object never move. */
	struct {
		uint64_t map;
		uint16_t type;
	} maps[V8_KNOWN_MAPS];
};

void v8_heap_begin(struct v8_heap *heap);
/* Reads every word again. If none has changed, they were all true at one moment. */
bool v8_heap_is_unchanged(struct v8_heap *heap);

/* Where it cannot be read, this is neither an object nor a small integer. */
uint64_t v8_heap_field(struct v8_heap *heap, uint64_t object, uint64_t offset);
bool v8_heap_integer(struct v8_heap *heap, uint64_t object, uint64_t offset, int32_t *value);
uint16_t v8_heap_type(struct v8_heap *heap, uint64_t object);
/* An array's element, which it may hold weakly. */
uint64_t v8_heap_element(struct v8_heap *heap, uint64_t array, int32_t index);

/* The bytes from @start on, of an array whose length counts them. NULL if unreadable. */
GBytes *v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint32_t start);
bool v8_heap_is_byte_array(struct v8_heap *heap, uint64_t object);

/* In the process; or an empty range. The first call searches the file's symbols. */
struct range v8_heap_bytecode_sizes(struct v8_heap *heap);
struct range v8_heap_builtins(struct v8_heap *heap);
/* Of all that the process has made. */
struct range v8_heap_isolate_count(struct v8_heap *heap);
