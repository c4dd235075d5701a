/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the step needs to know of one JVM. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/engine/walk.h"
#include "stacks/runtimes/hotspot/name_layout.h"

#define HOTSPOT_CODE_HEAPS 3
#define HOTSPOT_FRAMED_ENTRIES 12
/* With that of its block. */
#define HOTSPOT_LARGEST_HEADER 512

/* It lies in engine_instance.layout, beside a version such as 8 or 25. */
struct __attribute__((may_alias)) hotspot_layout {
	/* The code cache, and its heaps. A heap's map has a byte for each segment, which tells how
	 * many to go back towards the start of its block. */
	uint64_t code_start, code_size;
	struct hotspot_heap {
		uint64_t start, size, map;
	} heaps[HOTSPOT_CODE_HEAPS];
	uint64_t interpreter;
	/* Where Java code returns to when the JVM has called it. */
	uint64_t call_stub_return;
	/* The address of a count that rises before any class can be unloaded; or 0. */
	uint64_t collections;
	/* Those of a Symbol's first word that are not its reference count. */
	uint64_t symbol_fixed_bits;

	/* The interpreter's entries to methods lie together. Within them, these are the parts that
	 * have a frame. */
	uint32_t interpreter_size, entries_start, entries_size;
	struct {
		uint16_t start, size;
	} framed[HOTSPOT_FRAMED_ENTRIES];
	/* Where the frames go on that have replaced a compiled one. */
	uint32_t deopt_entries_start, deopt_entries_size;

	uint8_t segment_shift;
	bool has_mirror_slot;
	/* A blob tells where its parts are by pointers, not by offsets. */
	bool has_pointers;
	/* So compiled code, too, stays as long as that count does. */
	bool only_collections_free_code;

	/* Offsets of fields, and sizes of types. */
	uint16_t method_const, const_pool, const_code_size, const_size;
	uint16_t pool_cache, pool_size, class_name, symbol_length, symbol_body;
	uint16_t block_size, block_is_used, blob_name, blob_size, blob_header_size, blob_code;
	uint16_t blob_data, blob_frame_size, nmethod_size, nmethod_method, nmethod_compile_id;
	uint16_t nmethod_deopt, nmethod_handle_deopt, nmethod_original_pc;

	struct hotspot_name_layout names;
};

_Static_assert(sizeof(struct hotspot_layout) <= ENGINE_LAYOUT_WORDS * sizeof(uint64_t),
	       "an instance holds it");

static inline const struct hotspot_layout *hotspot_layout_of(const struct engine_instance *instance)
{
	return (const struct hotspot_layout *)instance->layout;
}
