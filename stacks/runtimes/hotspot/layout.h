/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the step needs to know of one JVM. BPF and the host both compile this. */
#pragma once

#include "stacks/runtimes/engine/walk.h"
#include "stacks/runtimes/hotspot/name_layout.h"

/* It lies in engine_instance.layout, beside a version such as 8 or 25. */
struct __attribute__((may_alias)) hotspot_layout {
	/* Those of a Symbol's first word that are not its reference count. */
	uint64_t symbol_fixed_bits;

	/* Offsets of fields, and sizes of types. */
	uint16_t method_const, const_pool, const_code_size, const_size;
	uint16_t pool_cache, pool_size, class_name, symbol_length, symbol_body;

	struct hotspot_name_layout names;
};

_Static_assert(sizeof(struct hotspot_layout) <= ENGINE_LAYOUT_WORDS * sizeof(uint64_t),
	       "an instance holds it");

static inline const struct hotspot_layout *hotspot_layout_of(const struct engine_instance *instance)
{
	return (const struct hotspot_layout *)instance->layout;
}
