/* Follows the anonymous mappings of one process: which ranges are memory, and whose. A change takes
 * logarithmic time, on average. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The numbers of the stream, which <profd/agent.h> explains. */
enum mapping_action {
	MAPPING_REMOVED,
	MAPPING_RESERVED,
	MAPPING_WRITABLE,
	MAPPING_OPENED,
	MAPPING_CLOSED,
	MAPPING_REMAP_BEGIN,
	MAPPING_REMAP_END,
	/* The range around the address is an allocator's. Only an export writes this, in place of a
	 * block that it leaves out. */
	MAPPING_DISOWNED,
};
enum mapping_flag { MAPPING_NORESERVE = 1, MAPPING_EXECUTABLE = 2 };

/* With MAP_NORESERVE, as much as this is taken for a reservation, though it can be written. JIT
 * compilers reserve their whole range for code in that way. */
#define LEAST_SPARSE_SIZE (UINT64_C(1) << 30)
#define LEAST_SPARSE_CODE_SIZE (UINT64_C(64) << 20)

/* Any values will do. An action that is not known changes nothing. */
struct mapping_change {
	uint64_t start, length, action, detail;
};

/* The bytes that a change has made writable: those that are memory, and those that are too sparse.
 */
struct mapping_gain {
	uint64_t memory, sparse;
};

/* Hears that @size of the bytes which @owner has gained are memory no more. */
typedef void memory_releaser(void *owner, uint64_t size, void *data);

struct mapped_ranges *mapped_ranges_new(memory_releaser *release, void *data);
/* Releases all that is left. */
void mapped_ranges_free(struct mapped_ranges *ranges);

/* The memory that @change gains goes to @owner, which may be NULL. */
struct mapping_gain mapped_ranges_apply(struct mapped_ranges *ranges, struct mapping_change change,
					void *owner);

/* The change that takes the range around @address from its owner. Its length is 0 if it has none.
 */
struct mapping_change mapped_ranges_disowning(const struct mapped_ranges *ranges, uint64_t address);

/* Of struct mapping_change: what makes a new set like this one, but for the owners. */
GArray *mapped_ranges_describe(const struct mapped_ranges *ranges);
