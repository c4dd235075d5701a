/* The bytes that are left, and those that each owner of files has taken. */
#include "stacks/target/image/copy_budget.h"

#include <glib.h>

/* Like the service's limit on memory, it belongs to the whole process. */
static struct {
	GMutex lock;
	uint64_t left;
	/* By uid; NULL unless the budget is shared. */
	GHashTable *taken;
} budget = { .left = UINT64_MAX };

void copy_budget_limit(uint64_t bytes, bool is_shared)
{
	budget.left = bytes;
	budget.taken = is_shared ? g_hash_table_new(NULL, NULL) : NULL;
}

bool copy_budget_take(uid_t owner, uint64_t bytes)
{
	g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&budget.lock);
	if (bytes > budget.left)
		return false;
	if (budget.taken && owner) {
		void *key = GUINT_TO_POINTER(owner);
		uint64_t share = GPOINTER_TO_SIZE(g_hash_table_lookup(budget.taken, key)) + bytes;
		if (share > budget.left - bytes)
			return false;
		g_hash_table_insert(budget.taken, key, GSIZE_TO_POINTER(share));
	}
	budget.left -= bytes;
	return true;
}
