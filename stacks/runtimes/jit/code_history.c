/* A queue of the latest code, and a set of the regions that hold code which can be freed. */
#include "stacks/runtimes/jit/code_history.h"

#include "base/clock.h"

/* .NET reserves its heaps for code that can be freed in units of this size. */
#define REGION_SHIFT 16
#define MOST_REGIONS 65536
/* Code that has stayed for so long is taken to be there still. */
#define SETTLING_TIME SECOND
#define MEMORY_TIME (10 * SECOND)
#define MOST_REMEMBERED 16384

struct code_history {
	GHashTable *regions;
	/* Of struct jit_code, the newest first. */
	GQueue codes;
	uint64_t latest_time;
};

struct code_history *code_history_new(void)
{
	struct code_history *history = g_new0(struct code_history, 1);
	history->regions = g_hash_table_new(NULL, NULL);
	return history;
}

void code_history_free(struct code_history *history)
{
	g_hash_table_unref(history->regions);
	g_queue_clear_full(&history->codes, (GDestroyNotify)jit_code_free);
	g_free(history);
}

static bool is_reused(const struct code_history *history, uint64_t address)
{
	return g_hash_table_contains(history->regions, GSIZE_TO_POINTER(address >> REGION_SHIFT));
}

void code_history_add(struct code_history *history, const struct jit_code *code)
{
	history->latest_time = MAX(history->latest_time, code->time);
	if ((code->can_be_freed || code->is_freed) &&
	    g_hash_table_size(history->regions) < MOST_REGIONS)
		g_hash_table_add(history->regions, GSIZE_TO_POINTER(code->start >> REGION_SHIFT));
	struct jit_code *copy = jit_code_new(code->start, code->size, code->time);
	jit_code_copy_name(copy, code);
	g_queue_push_head(&history->codes, copy);
	for (const struct jit_code *oldest; (oldest = g_queue_peek_tail(&history->codes)) &&
					    (history->codes.length > MOST_REMEMBERED ||
					     oldest->time + MEMORY_TIME < history->latest_time);)
		jit_code_free(g_queue_pop_tail(&history->codes));
}

bool code_history_is_unsettled(const struct code_history *history, uint64_t address,
			       const struct jit_code *code, uint64_t mapping_time, uint64_t time)
{
	if (code && code->name)
		return (code->time + SETTLING_TIME > time && is_reused(history, address)) ||
		       (code->can_be_freed && code->first_use + SETTLING_TIME > time);
	return mapping_time + SETTLING_TIME > time || is_reused(history, address);
}

bool code_history_has_passed(const struct code_history *history, uint64_t time)
{
	return history->latest_time > time;
}

bool code_history_has_ended(const struct code_history *history, const struct jit_code *code,
			    uint64_t time)
{
	for (const GList *link = history->codes.head; link; link = link->next) {
		const struct jit_code *other = link->data;
		if (other->time > code->time && other->time <= time &&
		    other->start < jit_code_end(code) && code->start < jit_code_end(other))
			return true;
	}
	return false;
}

const struct jit_code *code_history_find(const struct code_history *history, uint64_t address,
					 uint64_t time)
{
	for (const GList *link = history->codes.head; link; link = link->next) {
		const struct jit_code *code = link->data;
		if (code->time <= time && address - code->start < code->size)
			return code->name ? code : NULL;
	}
	return NULL;
}
