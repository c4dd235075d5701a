/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What naming needs to know of one JVM, beyond what the step does. */
#pragma once

#include "stacks/runtimes/engine/walk.h"

/* Where a part of an nmethod begins or ends: at the sum of some of its fields. */
struct nmethod_part {
	/* Has a pointer; or is 0, which stands for the nmethod's own address. */
	uint16_t base;
	/* Has an offset of @offset_size bytes, which may be none. */
	uint16_t offset;
	uint8_t offset_size;
	/* That offset counts from the start of the blob's data. */
	bool is_in_data;
};

enum nmethod_part_name {
	NMETHOD_CODE,
	NMETHOD_CODE_END,
	NMETHOD_METADATA,
	NMETHOD_METADATA_END,
	NMETHOD_SCOPES,
	NMETHOD_SCOPES_END,
	NMETHOD_PCS,
	NMETHOD_PCS_END,
	NMETHOD_NULL_CHECKS,
	NMETHOD_NULL_CHECKS_END,
	NMETHOD_PARTS,
};

#define PC_DESC_SIZE 16

struct hotspot_name_layout {
	/* The address of the pointer to the JVM's performance counters; or 0. */
	uint64_t counters;
	/* That of a flag which is set for good before an agent can redefine a class; or 0. */
	uint64_t can_redefine;
	/* In Java 8, that of the pointer to the application's class loader, which never goes. */
	uint64_t system_loader;
	struct nmethod_part parts[NMETHOD_PARTS];
	/* Offsets of fields. Those of a blob lie within an nmethod's header. */
	uint16_t blob_oop_maps, blob_prologue, oop_map_count;
	uint16_t method_code, const_flags, const_words, pool_length, pool_tags;
	uint16_t class_methods, class_loop_entries, next_loop_entry;
	/* Of the JVM's record of a class loader. Java 8 has no name there, and so 0. */
	uint16_t class_loader, loader_object, loader_name;
	/* One of these is 0. */
	uint16_t pool_source_file, class_source_file;
	/* A bit of a ConstMethod's flags. */
	uint16_t has_lines;
	/* The lowest byte that a compressed number can have. */
	uint16_t lowest_byte;
};

struct hotspot_tables;

/* False where the tables lack something. */
bool hotspot_find_name_layout(const struct hotspot_tables *tables, uint32_t version,
			      struct hotspot_name_layout *layout);
