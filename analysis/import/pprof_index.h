/* Finds the entries of a pprof profile, and unpacks one at a time: all at once, they could take
 * fifty times the file's size. */
#pragma once

#include "analysis/pprof.pb-c.h"
#include "proto/key_table.h"

/* As the fields of a Profile are numbered. */
enum pprof_list {
	PPROF_SAMPLES = 2,
	PPROF_MAPPINGS,
	PPROF_LOCATIONS,
	PPROF_FUNCTIONS,
	PPROF_STRINGS,
	PPROF_LIST_END
};

typedef struct pprof_index {
	const uint8_t *bytes;
	/* By list, of struct pprof_entry. */
	GArray *entries[PPROF_LIST_END];
	/* For the lists whose entries have ids: an id's number is the entry's position plus 1. */
	struct key_table ids[PPROF_LIST_END];
	/* All other fields. */
	Pprof__Profile *rest;
	/* NULL, or a few static words on what is wrong. Any function here may set it. */
	const char *fault;
} pprof_index;

/* Borrows @bytes. Without `rest`, they are no such profile at all. */
void pprof_index_init(struct pprof_index *index, const GByteArray *bytes);
void pprof_index_clear(struct pprof_index *index);

/* To be freed with message_free(). NULL on a fault. */
void *pprof_index_unpack(struct pprof_index *index, enum pprof_list list, guint position);

/* The position of the entry with @id, plus 1; or 0 on a fault. */
uint32_t pprof_index_find(struct pprof_index *index, enum pprof_list list, uint64_t id);

/* A new string, cut to the length that a stream keeps. Empty on a fault. */
char *pprof_index_text(struct pprof_index *index, int64_t id);
