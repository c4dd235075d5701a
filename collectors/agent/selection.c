/* Turns the list behind --events into a set of ids. */
#include "collectors/agent/selection.h"

#include <fnmatch.h>
#include <string.h>

/* An event, and one without which it cannot be read. */
static const enum event_id companions[][2] = {
	{ EVENT_exception_throw, EVENT_exception_type },
	{ EVENT_lock_acquired, EVENT_lock_contention },
	{ EVENT_lock_failed, EVENT_lock_contention },
	{ EVENT_lock_contention, EVENT_lock_acquired },
	{ EVENT_lock_contention, EVENT_lock_failed },
	{ EVENT_native_free, EVENT_native_allocation },
	{ EVENT_mapping_change, EVENT_native_allocation },
	{ EVENT_mapping_sample, EVENT_native_allocation },
	{ EVENT_native_allocation, EVENT_native_free },
	{ EVENT_native_allocation, EVENT_mapping_change },
	{ EVENT_native_allocation, EVENT_mapping_sample },
	{ EVENT_native_allocation, EVENT_program_replaced },
	{ EVENT_gc_sample_freed, EVENT_gc_allocation_sample },
	{ EVENT_gc_allocation_sample, EVENT_gc_sample_freed },
	{ EVENT_heap_walk_begin, EVENT_heap_object },
	{ EVENT_heap_walk_end, EVENT_heap_object },
	{ EVENT_heap_root, EVENT_heap_object },
	{ EVENT_heap_object, EVENT_heap_walk_begin },
	{ EVENT_heap_object, EVENT_heap_walk_end },
	{ EVENT_heap_object, EVENT_heap_root },
};

static const enum event_id state_events[] = {
	EVENT_span_begin,	 EVENT_span_end,
	EVENT_label_set,	 EVENT_jit_done,
	EVENT_jit_code_buffer,	 EVENT_method_name,
	EVENT_method_free,	 EVENT_jit_chunk_created,
	EVENT_event_unavailable, EVENT_jit_chunk_destroyed,
	EVENT_jit_lines,	 EVENT_code_copy,
};

static const enum event_id preloaded_events[] = {
	EVENT_native_allocation, EVENT_lock_contention, EVENT_thread_started, EVENT_thread_name,
	EVENT_thread_exited,	 EVENT_image_loaded,	EVENT_image_name,     EVENT_image_unloaded,
	EVENT_exception_throw,	 EVENT_exception_type,
};

/* With their companions, all that the .NET profiler raises. */
static const enum event_id profiler_events[] = {
	EVENT_profiler_attached, EVENT_runtime_initialized, EVENT_runtime_shutdown_begin,
	EVENT_method_name,	 EVENT_class_name,	    EVENT_image_name,
	EVENT_assembly_name,	 EVENT_thread_name,	    EVENT_exception_type,
	EVENT_gc_event,		 EVENT_gc_resize,
};

static bool has_any(const struct event_set *set, const enum event_id *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (event_set_has(set, ids[i]))
			return true;
	return false;
}

static char **split(const char *list)
{
	g_autofree char *lower = g_ascii_strdown(list, -1);
	return g_strsplit_set(lower, ", \t\r\n", -1);
}

/* A group may be named in the singular or the plural. */
static bool names_group(const char *word, const char *group)
{
	g_autofree char *word_plural = g_strconcat(word, "s", NULL);
	g_autofree char *group_plural = g_strconcat(group, "s", NULL);
	return fnmatch(word, group, 0) == 0 || g_str_equal(word_plural, group) ||
	       g_str_equal(word, group_plural);
}

static bool add_matches(struct event_set *set, const char *word, const struct catalogue *catalogue)
{
	bool matched = !*word || g_str_equal(word, "none");
	for (unsigned id = 0; *word && id < ABI_EVENT_LIMIT; id++) {
		const struct event_type *type = catalogue->types[id];
		if (type && (g_str_equal(word, "all") || fnmatch(word, type->name, 0) == 0 ||
			     names_group(word, type->group))) {
			event_set_add(set, id);
			matched = true;
		}
	}
	return matched;
}

const char **selection_groups(const struct event_set *set, const struct catalogue *catalogue)
{
	GPtrArray *groups = g_ptr_array_new();
	for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++) {
		const struct event_type *type = catalogue->types[id];
		if (type && event_set_has(set, id) &&
		    !g_ptr_array_find_with_equal_func(groups, type->group, g_str_equal, NULL))
			g_ptr_array_add(groups, (void *)type->group);
	}
	g_ptr_array_add(groups, NULL);
	return (const char **)g_ptr_array_free(groups, FALSE);
}

gboolean selection_check(const char *list, const struct catalogue *catalogue, GError **error)
{
	g_auto(GStrv) words = split(list);
	struct event_set set = { 0 };
	for (char **word = words; *word; word++) {
		if (add_matches(&set, *word, catalogue))
			continue;
		struct event_set all = selection_resolve("all", catalogue);
		g_autofree const char **names = selection_groups(&all, catalogue);
		g_autofree char *groups = g_strjoinv(", ", (char **)names);
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "no event or group is called \"%s\".\n"
			    "Name an event, a glob such as 'gc_*', or a group: all, %s.",
			    *word, groups);
		return FALSE;
	}
	return TRUE;
}

static bool has_handle(const struct event_set *set, const struct catalogue *catalogue,
		       const char *space)
{
	for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++) {
		const struct event_type *type = catalogue->types[id];
		for (unsigned i = 0; type && event_set_has(set, id) && i < type->field_count; i++)
			if (g_str_equal(type->fields[i].type, space))
				return true;
	}
	return false;
}

struct event_set selection_resolve(const char *list, const struct catalogue *catalogue)
{
	g_auto(GStrv) words = split(list);
	struct event_set set = { 0 };
	for (char **word = words; *word; word++)
		add_matches(&set, *word, catalogue);

	for (size_t i = 0; i < G_N_ELEMENTS(companions); i++)
		if (event_set_has(&set, companions[i][0]))
			event_set_add(&set, companions[i][1]);
	for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++) {
		const struct event_type *type = catalogue->types[id];
		if (type && type->field_count > 1 && type->fields[1].kind == FIELD_NAME &&
		    has_handle(&set, catalogue, type->fields[0].type))
			event_set_add(&set, id);
	}
	return set;
}

struct event_set selection_with_state(struct event_set selected)
{
	if (selection_needs_profiler(&selected))
		event_set_add(&selected, EVENT_profiler_attached);
	for (size_t i = 0; i < G_N_ELEMENTS(state_events); i++)
		event_set_add(&selected, state_events[i]);
	return selected;
}

bool selection_needs_preload(const struct event_set *set)
{
	return has_any(set, preloaded_events, G_N_ELEMENTS(preloaded_events));
}

bool selection_needs_profiler(const struct event_set *set)
{
	return has_any(set, profiler_events, G_N_ELEMENTS(profiler_events));
}
