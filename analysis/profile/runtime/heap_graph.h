/* Gathers a heap snapshot's objects, references and roots while its events come in. */
#pragma once

#include "analysis/profile/runtime/reading.h"

struct heap_object {
	uint64_t size;
	/* Its references end where the next object's begin. */
	uint32_t first_reference;
	/* The number of a struct managed. */
	uint32_t class;
};

struct heap_root {
	uint64_t address;
	/* An enum profd_root_type with its flags, and a number of the profile's strings. */
	uint32_t type, holder;
};

struct heap_graph {
	/* An object's number, from 1, is that of its address. */
	struct key_table addresses;
	GArray *objects;
	/* Of uint64_t: addresses. */
	GArray *references;
	GArray *roots;
	uint64_t record_count;
};

event_taker heap_graph_take_begin, heap_graph_take_object, heap_graph_take_root,
	heap_graph_take_end;

void heap_graph_free(struct heap_graph *graph);
