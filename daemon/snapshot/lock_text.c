/* Works from the JSON, in which anything may be missing. */
#include "daemon/snapshot/lock_text.h"

#include <inttypes.h>

#include "daemon/snapshot/report_fields.h"

#define MOST_HELD_SHOWN 3
#define MOST_ABANDONED_SHOWN 3

static bool has_text(json_object *object, const char *key, const char *text)
{
	return g_strcmp0(field_text(object, key), text) == 0;
}

static void add_lock(GString *to, json_object *lock)
{
	g_string_append_printf(to, "%s %s", field_text(lock, "kind") ?: "lock",
			       field_text(lock, "symbol") ?: field_text(lock, "address") ?: "?");
}

static const char *remark_on_owner(json_object *lock)
{
	if (has_text(lock, "owner", "gone"))
		return ", which is gone";
	if (has_text(lock, "owner", "gone_or_first"))
		return ", which is gone or has become the first thread by a fork";
	return has_text(lock, "owner", "elsewhere") ? ", not of this process" : "";
}

static void add_wait(GString *to, json_object *thread)
{
	json_object *lock = field(thread, "waits_for", json_type_object);
	int64_t owner = field_number(lock, "owner_tid");
	if (has_text(lock, "kind", "refused_mutex")) {
		g_string_append(to, "a priority-inheritance mutex that the kernel has refused");
		return;
	}
	if (has_text(lock, "kind", "join")) {
		g_string_append_printf(to, "the end of thread %" PRId64, owner);
		return;
	}
	add_lock(to, lock);
	if (has_text(lock, "owner", "thread") && owner == field_number(thread, "tid"))
		g_string_append(to, ", which it holds itself");
	else
		g_string_append_printf(to, ", held by thread %" PRId64 "%s", owner,
				       remark_on_owner(lock));
}

void lock_text_add_state(GString *to, json_object *thread)
{
	size_t count = field_count(thread, "holds");
	for (size_t i = 0; i < MIN(count, MOST_HELD_SHOWN); i++) {
		g_string_append(to, i ? " and " : ", holding ");
		add_lock(to, field_item(thread, "holds", i));
	}
	if (count > MOST_HELD_SHOWN)
		g_string_append_printf(to, " and %zu more", count - MOST_HELD_SHOWN);
	if (field(thread, "waits_for", json_type_object)) {
		g_string_append(to, ", waiting for ");
		add_wait(to, thread);
	}
}

static char *describe_member(const char *label, json_object *thread)
{
	GString *line = g_string_new(NULL);
	const char *name = field_text(thread, "name") ?: "";
	g_string_printf(line, "%-11sthread %" PRId64 "%s%s%s waits for ", label,
			field_number(thread, "tid"), *name ? " \"" : "", name, *name ? "\"" : "");
	add_wait(line, thread);
	return g_string_free(line, FALSE);
}

/* Takes each thread out of @threads, so that a report cannot have one printed without end. */
static void add_deadlock(GPtrArray *lines, json_object *deadlock, GHashTable *threads)
{
	size_t count = field_count(deadlock, "threads");
	size_t shown = has_text(deadlock, "cause", "owner_gone") ? MIN(count, MOST_ABANDONED_SHOWN)
								 : count;
	for (size_t i = 0; i < shown; i++) {
		int tid = json_object_get_int(field_item(deadlock, "threads", i));
		void *thread;
		if (g_hash_table_steal_extended(threads, GINT_TO_POINTER(tid), NULL, &thread))
			g_ptr_array_add(lines, describe_member(i ? "" : "Deadlock:", thread));
	}
	if (shown < count)
		g_ptr_array_add(lines,
				g_strdup_printf("%-11sand so do %zu more", "", count - shown));
}

GPtrArray *lock_text_deadlocks(json_object *report)
{
	g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < field_count(report, "threads"); i++) {
		json_object *thread = field_item(report, "threads", i);
		g_hash_table_insert(threads, GINT_TO_POINTER((int)field_number(thread, "tid")),
				    thread);
	}
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < field_count(report, "deadlocks"); i++)
		add_deadlock(lines, field_item(report, "deadlocks", i), threads);
	return lines;
}
