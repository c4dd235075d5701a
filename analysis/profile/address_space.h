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

struct address_space *address_space_new(memory_releaser *release, void *data);
/* Releases all that is left. */
void address_space_free(struct address_space *space);

/* The memory that @change gains goes to @owner, which may be NULL. */
struct mapping_gain address_space_apply(struct address_space *space, struct mapping_change change,
					void *owner);

/* The change that takes the range around @address from its owner. Its length is 0 if it has none.
 */
struct mapping_change address_space_disowning(const struct address_space *space, uint64_t address);

/* Of struct mapping_change: what makes a new address space like this one, but for the owners. */
GArray *address_space_describe(const struct address_space *space);
