/* A compiled method, and its records: each says which bytecodes of which methods are running at
 * one position of its code. HotSpot calls them PcDescs and scopes. */
#pragma once

#include "stacks/runtimes/engine/reader.h"
#include "stacks/runtimes/hotspot/layout.h"

/* A JVM, as each part of naming needs it. */
struct hotspot {
	const struct engine_target *target;
	const struct hotspot_layout *layout;
	uint32_t version;
};

/* 0 where it cannot be read. @size is at most 8. */
static inline uint64_t hotspot_field(const struct hotspot *jvm, uint64_t address, size_t size)
{
	uint64_t value = 0;
	return target_memory_read(jvm->target->memory, address, &value, size) ? value : 0;
}

struct nmethod {
	uint64_t address, identity, method, oop_maps;
	uint64_t parts[NMETHOD_PARTS];
	/* Up to this position it builds its frame. May be negative. */
	int64_t prologue;
};

/* False once the JVM has let go of it. Until then, all of its Methods are loaded. But between the
 * reuse of its block and the writing of the new header, it seems to be back. */
bool nmethod_read(const struct hotspot *jvm, struct target_memory *memory, uint64_t address,
		  struct nmethod *nmethod);

/* Whether the JVM enters the code of the compiled @frame now, by calls or from a running loop. That
 * proves that its header is no freed one. */
bool nmethod_is_installed(const struct hotspot *jvm, const struct engine_frame *frame);

/* @start is a part that has an end. 0 where they make no sense. */
size_t nmethod_part_size(const struct nmethod *nmethod, enum nmethod_part_name start);

struct pc_record {
	int32_t position;
	/* Where its innermost scope lies among the scopes. */
	uint32_t scope;
	uint32_t unused[2];
};

/* Fills @records, of struct pc_record, in the order of their positions. */
bool nmethod_read_records(const struct hotspot *jvm, const struct nmethod *nmethod,
			  GArray *records);
/* The first at or behind @position; or NULL. */
const struct pc_record *pc_records_from(const GArray *records, int64_t position);

/* Whether it has records between its safepoints too, as under -XX:+DebugNonSafepoints. */
bool nmethod_is_fully_recorded(const struct hotspot *jvm, const struct nmethod *nmethod,
			       const GArray *records);

struct scope {
	/* That of the method into which this one is inlined, which is a lower number; or 0. */
	uint32_t outer;
	uint32_t bytecode;
	uint64_t method;
};

bool nmethod_read_scope(const struct hotspot *jvm, const struct nmethod *nmethod, uint32_t offset,
			struct scope *scope);
