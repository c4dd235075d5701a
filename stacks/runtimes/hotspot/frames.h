/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What HotSpot's step says of a frame, and how naming checks it. BPF and the host both compile
 * this, once they have defined struct engine_source. */
#pragma once

#include "stacks/runtimes/engine/walk.h"
#include "stacks/runtimes/hotspot/layout.h"

enum hotspot_frame_kind {
	/* objects[0] is the Method, whose identity hotspot_read_method() gives. The position is the
	 * index of a bytecode, or HOTSPOT_NO_POSITION: the method is native, or is being entered;
	 * or HOTSPOT_AFTER_RETURN. */
	HOTSPOT_INTERPRETED,

	/* For these two, objects[0] is the nmethod and objects[1] its Method, and the identity is
	 * hotspot_nmethod_identity(). It may be a native method's wrapper or a method handle's
	 * intrinsic, which have no PcDescs. The position counts bytes from the start of its code.
	 */
	/* At a return address, which has a PcDesc unless a leaf routine was called. A deoptimised
	 * frame has the position that it had before. */
	HOTSPOT_COMPILED_CALLER,
	/* At an instruction that was about to run. */
	HOTSPOT_COMPILED_INNERMOST,

	/* objects[0] is a CodeBlob that is no nmethod, and objects[1] the address of its name. The
	 * identity is hotspot_stub_identity(). The position counts bytes from the start of the
	 * blob itself, up to the instruction or into the call. */
	HOTSPOT_STUB,

	/* The rest have no objects and no position, and hotspot_marker_identity(). */
	/* The interpreter, between two methods. */
	HOTSPOT_INTERPRETER,
	/* The frames of a virtual thread that are still in the heap. */
	HOTSPOT_FRAMES_IN_HEAP,
};

#define HOTSPOT_NO_POSITION UINT32_MAX
#define HOTSPOT_AFTER_RETURN (UINT32_MAX - 1)

/* No two compilations have the same id. */
READER_INLINE uint64_t hotspot_nmethod_identity(uint64_t nmethod, uint32_t compile_id)
{
	return identity_mix(identity_mix(1, nmethod), compile_id) | 1;
}

READER_INLINE uint64_t hotspot_stub_identity(uint64_t blob, uint64_t name)
{
	return identity_mix(identity_mix(2, blob), name) | 1;
}

READER_INLINE uint64_t hotspot_marker_identity(enum hotspot_frame_kind kind)
{
	return identity_mix(3, kind) | 1;
}

/* 0 where it cannot be read. @size is a constant. */
READER_INLINE uint64_t hotspot_read(struct engine_source *source, uint64_t address, uint64_t size)
{
	uint64_t value = 0;
	engine_read(source, &value, size, address);
	return value;
}

struct hotspot_method {
	uint64_t identity, bytecodes, pool_cache;
	uint64_t code_size;
};

/* A class that is loaded where another was can have all of its addresses and sizes. But a Symbol
 * has a random hash, and generated names differ at their ends. */
READER_INLINE uint64_t hotspot_mix_symbol(const struct hotspot_layout *layout,
					  struct engine_source *source, uint64_t hash,
					  uint64_t symbol)
{
	uint64_t head = hotspot_read(source, symbol, 8) & layout->symbol_fixed_bits;
	uint64_t length = head >> (layout->symbol_length * 8 & 63) & UINT16_MAX;
	hash = identity_mix(identity_mix(hash, symbol), head);
	if (length < 8)
		return length ? hash : 0;
	return identity_mix(hash,
			    hotspot_read(source, symbol + layout->symbol_body + length - 8, 8));
}

/* The index of its name among the constants; or 0. */
READER_INLINE uint16_t hotspot_source_file(const struct hotspot_layout *layout,
					   struct engine_source *source, uint64_t pool,
					   uint64_t holder)
{
	const struct hotspot_name_layout *names = &layout->names;
	return hotspot_read(source,
			    names->pool_source_file ? pool + names->pool_source_file
						    : holder + names->class_source_file,
			    2);
}

READER_INLINE uint64_t hotspot_mix_head(const struct hotspot_layout *layout,
					struct engine_source *source, uint64_t hash,
					uint64_t symbol)
{
	uint64_t head = symbol ? hotspot_read(source, symbol, 8) & layout->symbol_fixed_bits : 0;
	return identity_mix(identity_mix(hash, symbol), head);
}

/* Once a class is unloaded, its metadata may stay intact while some of its Symbols are reused. */
READER_INLINE uint64_t hotspot_mix_constant(const struct hotspot_layout *layout,
					    struct engine_source *source, uint64_t hash,
					    uint64_t pool, uint16_t index)
{
	return hotspot_mix_head(
		layout, source, hash,
		index ? hotspot_read(source, pool + layout->pool_size + index * 8, 8) : 0);
}

/* A Symbol such as "'plugin' @5e91993f"; or 0. */
READER_INLINE uint64_t hotspot_loader_name(const struct hotspot_layout *layout,
					   struct engine_source *source, uint64_t loader)
{
	return layout->names.loader_name
		       ? hotspot_read(source, loader + layout->names.loader_name, 8)
		       : 0;
}

/* False unless a Method seems to lie at @address. */
READER_INLINE bool hotspot_read_method(const struct hotspot_layout *layout,
				       struct engine_source *source, uint64_t address,
				       struct hotspot_method *method)
{
	uint64_t fixed = hotspot_read(source, address + layout->method_const, 8);
	uint64_t pool = hotspot_read(source, fixed + layout->const_pool, 8);
	if (!pool || (address | fixed | pool) % 8)
		return false;
	/* In all versions these lie side by side, which the layout has checked. */
	struct {
		uint16_t code_size, name, signature;
	} sizes;
	engine_read(source, &sizes, sizeof(sizes), fixed + layout->const_code_size);
	method->bytecodes = fixed + layout->const_size;
	method->code_size = sizes.code_size;

	uint64_t hash = identity_mix(identity_mix(address, fixed), sizes.code_size);
	hash = hotspot_mix_constant(layout, source, hash, pool, sizes.name);
	hash = hotspot_mix_constant(layout, source, hash, pool, sizes.signature);
	struct {
		uint64_t cache, holder;
	} links;
	engine_read(source, &links, sizeof(links), pool + layout->pool_cache);
	method->pool_cache = links.cache;
	hash = hotspot_mix_constant(layout, source, hash, pool,
				    hotspot_source_file(layout, source, pool, links.holder));
	/* Another loader's class may have the same Symbols. */
	uint64_t loader = hotspot_read(source, links.holder + layout->names.class_loader, 8);
	hash = hotspot_mix_head(layout, source, identity_mix(hash, loader),
				hotspot_loader_name(layout, source, loader));
	hash = hotspot_mix_symbol(layout, source, hash,
				  hotspot_read(source, links.holder + layout->class_name, 8));
	method->identity = hash | 1;
	return hash;
}
