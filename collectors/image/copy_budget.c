/* One counter of the bytes that are left. */
#include "collectors/image/copy_budget.h"

#include <stdatomic.h>

/* Like the service's limit on memory, it belongs to the whole process. */
static _Atomic uint64_t bytes_left = UINT64_MAX;

void copy_budget_limit(uint64_t bytes)
{
	bytes_left = bytes;
}

bool copy_budget_take(uint64_t bytes)
{
	uint64_t left = bytes_left;
	while (left >= bytes && !atomic_compare_exchange_weak(&bytes_left, &left, left - bytes))
		continue;
	return left >= bytes;
}
