/* Holds each CPU's last record of one kind that goes ahead of a stack's record, since records of
 * other CPUs may come in between. */
#pragma once

#include <glib.h>
#include <string.h>

#include "collectors/bpf/shared.h"

/* Of records or NULL: for polls, then for each CPU. */
static inline GPtrArray *held_records_new(void)
{
	return g_ptr_array_new_with_free_func(g_free);
}

static inline guint held_index(const struct stack_record *record)
{
	return record->flags & RECORD_IS_POLL ? 0 : record->cpu + 1;
}

static inline void held_records_keep(GPtrArray *held, const struct stack_record *record,
				     size_t size)
{
	guint index = held_index(record);
	if (index >= held->len)
		g_ptr_array_set_size(held, (gint)index + 1);
	held->pdata[index] = memcpy(g_realloc(held->pdata[index], size), record, size);
}

/* The one that has come ahead of @record; or NULL. */
static inline const void *held_records_find(const GPtrArray *held,
					    const struct stack_record *record)
{
	guint index = held_index(record);
	const struct stack_record *last = index < held->len ? held->pdata[index] : NULL;
	return last && last->time == record->time && last->tid == record->tid ? last : NULL;
}
