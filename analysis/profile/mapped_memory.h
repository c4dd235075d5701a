/* Counts the memory that programs map themselves, beside their allocators' blocks. */
#pragma once

#include "analysis/profile/block_sums.h"
#include "analysis/profile/mapped_ranges.h"

/* That of a change without a stack. */
extern const struct stream_event_type mapping_change_type;

/* The second holds for those with a stack, and the first for all. */
bool event_type_changes_mappings(const struct stream_event_type *type);
bool event_type_samples_mappings(const struct stream_event_type *type);
struct mapping_change mapping_change_of(const struct stream_event *event);

/* Borrows @sums. */
struct mapped_memory *mapped_memory_new(struct block_sums *sums);
void mapped_memory_free(struct mapped_memory *memory);

void mapped_memory_take(struct mapped_memory *memory, const struct seen_event *seen,
			bool is_sample);

/* A block at @address shows that a range around it is an allocator's, which then does not count. */
void mapped_memory_take_block(struct mapped_memory *memory, uint32_t process, uint64_t address,
			      uint64_t time);

void mapped_memory_release_all(struct mapped_memory *memory, uint32_t process, uint64_t time);

/* Adds the places that block_sums_settle() wants. */
void mapped_memory_list_places(struct mapped_memory *memory, GPtrArray *places,
			       GPtrArray *allocations);
