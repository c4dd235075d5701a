/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds what lies at an address in HotSpot's code cache, and remembers it. BPF and the host both
 * compile this. */
#pragma once

#include "arch/hotspot_scan.h"
#include "stacks/runtimes/hotspot/frames.h"

enum hotspot_site_flag {
	/* Nothing was found. */
	SITE_IS_VOID = 1,
	SITE_FOLLOWS_CALL = 2,
	SITE_IS_POLL = 4,
	/* A deoptimised frame returns here, and keeps its own return address at original_pc. */
	SITE_IS_DEOPT_HANDLER = 8,
	SITE_IS_IN_FUNCTION = 16,
	SITE_PASSES_ON = 32,
	/* In a stub that replaces a compiled frame by interpreted ones. */
	SITE_DEOPTIMISES = 64,
	/* In the stub to which a poll's signal leads, with no return address on the stack. */
	SITE_HANDLES_POLL = 128,
};

/* An address in the code cache. */
struct hotspot_site {
	uint64_t seal;
	/* An nmethod's Method, or another blob's name. */
	uint64_t object;
	struct hotspot_rule rule;
	/* The blob is still there while its header has this hash; that held in this era. */
	uint32_t header_hash, era;
	/* From the start of the blob: the address itself, and the code. */
	uint32_t offset, code_start, code_end;
	uint32_t compile_id, original_pc;
	int32_t call_distance;
	uint16_t frame_words;
	uint8_t kind, flags;
	uint32_t unused;
};

struct hotspot_known_method {
	uint64_t seal;
	struct hotspot_method facts;
};

/* By when a process's count of collections had its present value. */
struct hotspot_count {
	uint64_t seal, time;
};

#define HOTSPOT_COUNTS 256
#define HOTSPOT_SITES 3072
#define HOTSPOT_METHODS 1536

struct __attribute__((may_alias)) hotspot_cache {
	struct hotspot_site sites[HOTSPOT_SITES];
	struct hotspot_known_method methods[HOTSPOT_METHODS];
	struct hotspot_count counts[HOTSPOT_COUNTS];
};

_Static_assert(sizeof(struct hotspot_cache) <= ENGINE_CACHE_WORDS * sizeof(uint64_t), "it fits");

enum hotspot_lookup_phase {
	LOOKUP_DONE,
	LOOKUP_FINDS_BLOCK,
	LOOKUP_READS_HEADER,
	LOOKUP_CHECKS_HEADER,
	LOOKUP_READS_CODE,
};

struct hotspot_lookup {
	uint64_t address, key;
	/* Where the search for the start of its block stands. */
	uint64_t block, map;
	/* No code that has run in an era is freed within it. In era 0 that is not known. */
	uint32_t era;
	uint32_t phase;
	bool is_caller;
	/* The address may be a stale word, whose code has not run in this era. */
	bool is_guess;
	struct hotspot_site site;
	/* Its bytes hold the blob's header first. */
	struct hotspot_scan scan;
};

_Static_assert(HOTSPOT_LARGEST_HEADER <= HOTSPOT_CODE_MASK + 1, "the header fits");

READER_INLINE struct hotspot_cache *hotspot_cache_of(struct engine_walk *walk)
{
	return (struct hotspot_cache *)walk->cache;
}

/* A step's state begins with it. */
READER_INLINE struct hotspot_lookup *hotspot_lookup_of(struct engine_walk *walk)
{
	void *scratch = walk->scratch;
	return scratch;
}

READER_INLINE uint64_t hotspot_slot(uint64_t key, uint64_t count)
{
	return at_most((key >> 32) * count >> 32, count - 1);
}

/* Another engine's reader may overwrite any part of an entry, so its first word covers the rest. */
READER_INLINE uint64_t hotspot_seal(uint64_t key, const void *entry, uint32_t size)
{
	typedef uint64_t __attribute__((may_alias)) any_word;
	for (uint32_t i = 1; i < size / sizeof(any_word); i++)
		key += ((const any_word *)entry)[i];
	return key;
}

READER_INLINE bool hotspot_has_code_at(const struct hotspot_layout *layout, uint64_t address)
{
	return address - layout->code_start < layout->code_size;
}

PURE_READER_FUNCTION int hotspot_keep_site(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	lookup->site.era = lookup->is_guess ? 0 : lookup->era;
	lookup->site.seal = hotspot_seal(lookup->key, &lookup->site, sizeof(lookup->site));
	hotspot_cache_of(walk)->sites[hotspot_slot(lookup->key, HOTSPOT_SITES)] = lookup->site;
	lookup->phase = LOOKUP_DONE;
	return 0;
}

READER_INLINE int hotspot_find_nothing(struct hotspot_lookup *lookup)
{
	lookup->site.flags = SITE_IS_VOID;
	lookup->phase = LOOKUP_DONE;
	return 0;
}

PURE_READER_FUNCTION int hotspot_has_frame_at(struct engine_walk *walk, uint64_t address)
{
	if (!walk)
		return false;
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	uint64_t offset = address - layout->interpreter - layout->entries_start;
	if (offset >= layout->entries_size)
		return true;
	for (int i = 0; i < HOTSPOT_FRAMED_ENTRIES; i++)
		if (offset - layout->framed[i].start < layout->framed[i].size)
			return true;
	return false;
}

/* For an address of which nothing is remembered. */
PURE_READER_FUNCTION int hotspot_begin_search(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	uint64_t address = lookup->address;
	lookup->site = (struct hotspot_site){ 0 };
	if (address - layout->interpreter < layout->interpreter_size) {
		lookup->site.kind = hotspot_has_frame_at(walk, address) ? HOTSPOT_IN_INTERPRETER
									: HOTSPOT_IN_METHOD_ENTRY;
		lookup->site.offset = address - layout->interpreter;
		lookup->site.code_end = layout->interpreter_size;
		lookup->phase = LOOKUP_READS_CODE;
		return 0;
	}
	for (int i = 0; i < HOTSPOT_CODE_HEAPS; i++) {
		const struct hotspot_heap *heap = &layout->heaps[i];
		if (address - heap->start >= heap->size)
			continue;
		uint64_t segment = (address - heap->start) >> layout->segment_shift % 16;
		lookup->block = heap->start + (segment << layout->segment_shift % 16);
		lookup->map = heap->map + segment;
		lookup->phase = LOOKUP_FINDS_BLOCK;
		return 0;
	}
	return hotspot_find_nothing(lookup);
}

READER_INLINE bool hotspot_is_interpreter(const struct hotspot_site *site)
{
	return site->kind == HOTSPOT_IN_INTERPRETER || site->kind == HOTSPOT_IN_METHOD_ENTRY;
}

PURE_READER_FUNCTION int hotspot_begin_lookup(struct engine_walk *walk, uint64_t address,
					      int is_caller)
{
	if (!walk)
		return 0;
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	struct hotspot_site *site = &lookup->site;
	lookup->address = address;
	lookup->is_caller = is_caller;
	lookup->key = identity_mix(identity_mix(walk->salt, address), is_caller);
	*site = hotspot_cache_of(walk)->sites[hotspot_slot(lookup->key, HOTSPOT_SITES)];
	if (site->seal != hotspot_seal(lookup->key, site, sizeof(*site)))
		return hotspot_begin_search(walk);
	lookup->block = address - site->offset - hotspot_layout_of(&walk->instance)->block_size;
	lookup->phase = hotspot_is_interpreter(site) || (lookup->era && site->era == lookup->era)
				? LOOKUP_DONE
				: LOOKUP_CHECKS_HEADER;
	return 0;
}

READER_INLINE uint64_t hotspot_blob_field(struct engine_walk *walk, uint32_t offset)
{
	return hotspot_code_word(&hotspot_lookup_of(walk)->scan.code,
				 hotspot_layout_of(&walk->instance)->block_size + offset);
}

/* 0 for a free block, whose header may outlast the use of its end for other code. */
PURE_READER_FUNCTION uint32_t hotspot_hash_header(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	if ((uint8_t)hotspot_code_word(&hotspot_lookup_of(walk)->scan.code,
				       layout->block_is_used) != 1)
		return 0;
	uint64_t hash = identity_mix(hotspot_blob_field(walk, layout->blob_name) << 16,
				     (uint32_t)hotspot_blob_field(walk, layout->blob_size));
	if ((uint16_t)hotspot_blob_field(walk, layout->blob_header_size) == layout->nmethod_size)
		hash = identity_mix(hash,
				    (uint32_t)hotspot_blob_field(walk, layout->nmethod_compile_id));
	return hash >> 32 | 1;
}

PURE_READER_FUNCTION int hotspot_take_header(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	struct hotspot_site *site = &lookup->site;
	uint32_t hash = hotspot_hash_header(walk);
	if (lookup->phase == LOOKUP_CHECKS_HEADER)
		return hash == site->header_hash ? hotspot_keep_site(walk)
						 : hotspot_begin_search(walk);
	uint64_t blob = lookup->block + layout->block_size;
	uint32_t origin = layout->has_pointers ? blob : 0;
	int32_t frame_words = hotspot_blob_field(walk, layout->blob_frame_size);
	site->header_hash = hash;
	site->offset = lookup->address - blob;
	site->code_start = hotspot_blob_field(walk, layout->blob_code) - origin;
	site->code_end = hotspot_blob_field(walk, layout->blob_data);
	site->frame_words = frame_words < 0 ? 0 : frame_words;
	site->kind = HOTSPOT_IN_STUB;
	site->object = hotspot_blob_field(walk, layout->blob_name);
	if ((uint16_t)hotspot_blob_field(walk, layout->blob_header_size) == layout->nmethod_size) {
		site->kind = HOTSPOT_IN_NMETHOD;
		site->object = hotspot_blob_field(walk, layout->nmethod_method);
		site->compile_id = hotspot_blob_field(walk, layout->nmethod_compile_id);
		site->original_pc = hotspot_blob_field(walk, layout->nmethod_original_pc);
		uint32_t own = site->offset + origin;
		if (own == (uint32_t)hotspot_blob_field(walk, layout->nmethod_deopt) ||
		    own == (uint32_t)hotspot_blob_field(walk, layout->nmethod_handle_deopt))
			site->flags = SITE_IS_DEOPT_HANDLER;
	}
	lookup->phase = LOOKUP_READS_CODE;
	if (!hash || !site->object || frame_words > HOTSPOT_LARGEST_FRAME ||
	    site->offset < site->code_start || site->offset > site->code_end)
		hotspot_find_nothing(lookup);
	return 0;
}

/* Eight characters as they lie in memory. */
#define HOTSPOT_TEXT(text)                                                             \
	((uint64_t)text[0] | (uint64_t)text[1] << 8 | (uint64_t)text[2] << 16 |        \
	 (uint64_t)text[3] << 24 | (uint64_t)text[4] << 32 | (uint64_t)text[5] << 40 | \
	 (uint64_t)text[6] << 48 | (uint64_t)text[7] << 56)

/* The scan's bytes hold the blob's name. */
PURE_READER_FUNCTION int hotspot_take_name(struct hotspot_lookup *lookup)
{
	if (!lookup)
		return 0;
	uint64_t start = hotspot_code_word(&lookup->scan.code, 0);
	if (start == HOTSPOT_TEXT("I2C/C2I ") || start == HOTSPOT_TEXT("MethodHa"))
		lookup->site.kind = HOTSPOT_IN_ADAPTER;
	else if (hotspot_code_word(&lookup->scan.code, 13) == HOTSPOT_TEXT("(continu"))
		lookup->site.kind = HOTSPOT_IN_THAW;
	else if (start == HOTSPOT_TEXT("StubRout"))
		lookup->site.kind = HOTSPOT_IN_ROUTINE;
	else if (start == HOTSPOT_TEXT("Deoptimi") || start == HOTSPOT_TEXT("Uncommon"))
		lookup->site.flags |= SITE_DEOPTIMISES;
	else if (start == HOTSPOT_TEXT("Safepoin"))
		lookup->site.flags |= SITE_HANDLES_POLL;
	return 0;
}

PURE_READER_FUNCTION int hotspot_prepare_scan(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	struct hotspot_site *site = &lookup->site;
	struct hotspot_scan *scan = &lookup->scan;
	scan->kind = site->kind;
	scan->frame_words = site->frame_words;
	scan->blob_start = HOTSPOT_CODE_BEFORE + site->code_start - site->offset;
	scan->blob_end = HOTSPOT_CODE_BEFORE + site->code_end - site->offset;
	scan->has_called = lookup->is_caller || site->flags & SITE_IS_DEOPT_HANDLER;
	return 0;
}

PURE_READER_FUNCTION int hotspot_take_scan(struct engine_walk *walk)
{
	if (!walk)
		return 0;
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	struct hotspot_site *site = &lookup->site;
	const struct hotspot_scan *scan = &lookup->scan;
	site->rule = scan->rule;
	site->call_distance = hotspot_call_distance(&scan->code, lookup->address);
	site->flags |= hotspot_follows_call(&scan->code) ? SITE_FOLLOWS_CALL : 0;
	site->flags |= hotspot_is_at_poll(&scan->code) ? SITE_IS_POLL : 0;
	site->flags |= hotspot_has_returned(scan) ? SITE_IS_IN_FUNCTION : 0;
	site->flags |= hotspot_passes_on(scan) ? SITE_PASSES_ON : 0;
	return hotspot_keep_site(walk);
}

#define HOTSPOT_UNUSED_SEGMENT 0xff

READER_INLINE void hotspot_go_back(struct engine_walk *walk, struct engine_source *source)
{
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	uint8_t *segments = lookup->scan.code.bytes;
	if (!engine_read(source, segments, 1, lookup->map) || *segments == HOTSPOT_UNUSED_SEGMENT) {
		hotspot_find_nothing(lookup);
		return;
	}
	lookup->map -= *segments;
	lookup->block -= (uint64_t)*segments
			 << hotspot_layout_of(&walk->instance)->segment_shift % 16;
	if (!*segments)
		lookup->phase = LOOKUP_READS_HEADER;
}

/* Takes a lookup on, which may need several calls to be done. */
READER_INLINE void hotspot_look_up(struct engine_walk *walk, struct engine_source *source)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->instance);
	struct hotspot_lookup *lookup = hotspot_lookup_of(walk);
	struct hotspot_code *code = &lookup->scan.code;
	if (lookup->phase == LOOKUP_FINDS_BLOCK)
		hotspot_go_back(walk, source);
	if (lookup->phase == LOOKUP_READS_HEADER || lookup->phase == LOOKUP_CHECKS_HEADER) {
		/* Nothing past the end of a heap's last block need be readable. */
		uint64_t size = layout->block_size + layout->nmethod_size;
		if (!engine_read(source, code->bytes, at_most(size, HOTSPOT_LARGEST_HEADER),
				 lookup->block))
			engine_read(source, code->bytes,
				    at_most(SMALLEST_PAGE - lookup->block % SMALLEST_PAGE,
					    HOTSPOT_LARGEST_HEADER),
				    lookup->block);
		hotspot_take_header(walk);
	}
	if (lookup->phase != LOOKUP_READS_CODE)
		return;
	if (lookup->site.kind == HOTSPOT_IN_STUB) {
		engine_read(source, code->bytes, 24, lookup->site.object);
		hotspot_take_name(lookup);
	}
	uint64_t size = HOTSPOT_CODE_BEFORE +
			at_most(lookup->site.code_end - lookup->site.offset, HOTSPOT_CODE_AFTER);
	code->end = size;
	if (!engine_read(source, code->bytes, size, lookup->address - HOTSPOT_CODE_BEFORE)) {
		hotspot_find_nothing(lookup);
		return;
	}
	hotspot_prepare_scan(walk);
	hotspot_scan(&lookup->scan);
	hotspot_take_scan(walk);
}
