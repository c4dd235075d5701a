/* Tries each counter, and one tracepoint for all, on profd itself. */
#include "collectors/events/event_list.h"

#include <linux/capability.h>

#include "base/descriptor.h"
#include "base/failure.h"
#include "base/text/values.h"
#include "collectors/events/counters.h"
#include "collectors/events/pmu.h"
#include "collectors/events/target_files.h"
#include "collectors/events/tracepoints.h"
#include "collectors/events/usdt_notes.h"
#include "collectors/kernel_settings.h"
#include "collectors/wall/system_calls.h"

static void listed_clear(void *data)
{
	struct listed_event *event = data;
	g_free(event->name);
	g_free(event->about);
}

GArray *event_list_new(void)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(struct listed_event));
	g_array_set_clear_func(list, listed_clear);
	return list;
}

void event_list_add(GArray *list, const char *name, const char *kind, const char *about)
{
	struct listed_event event = { g_utf8_make_valid(name, -1), kind,
				      g_utf8_make_valid(about, -1) };
	g_array_append_val(list, event);
}

static gboolean list_counters(GArray *list, enum kernel_event_kind kind, GError **error)
{
	g_autoptr(GPtrArray) names = counter_names(false);
	g_autoptr(GError) first_failure = NULL;
	guint before = list->len;
	for (guint i = 0; i < names->len; i++) {
		struct kernel_event event = { .name = names->pdata[i] };
		g_autofree char *lower = g_ascii_strdown(event.name, -1);
		if (!counter_find(lower, &event) || event.kind != kind ||
		    !kernel_event_resolve(&event, NULL, first_failure ? NULL : &first_failure))
			continue;
		const char *alias = counter_alias(event.name);
		g_autofree char *about =
			g_strconcat(alias ? "also " : "", alias ?: "",
				    alias && event.excludes_kernel ? "; " : "",
				    event.excludes_kernel ? "outside the kernel" : "", NULL);
		event_list_add(list, event.name,
			       kind == KERNEL_EVENT_SOFTWARE ? "software" : "hardware", about);
	}
	if (list->len == before)
		g_propagate_error(error, g_steal_pointer(&first_failure));
	return list->len > before;
}

gboolean event_list_software(GArray *list, GError **error)
{
	return list_counters(list, KERNEL_EVENT_SOFTWARE, error);
}

gboolean event_list_hardware(GArray *list, GError **error)
{
	return list_counters(list, KERNEL_EVENT_HARDWARE, error);
}

static gboolean may_trace(const char *name, GError **error)
{
	struct kernel_event event = { .kind = KERNEL_EVENT_TRACEPOINT,
				      .name = (char *)name,
				      .type = PERF_TYPE_TRACEPOINT,
				      .config = tracepoint_find("sched", "sched_process_exec",
								error) };
	struct perf_event_attr attr = { .disabled = 1 };
	auto_close int trial =
		event.config ? kernel_event_open(&event, 0, &attr, 0, -1, 0, error) : -1;
	return trial >= 0;
}

gboolean event_list_system_calls(GArray *list, GError **error)
{
	/* The bpf collector needs no tracefs for them. */
	if (!has_capability(CAP_SYS_ADMIN) &&
	    !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)) &&
	    !may_trace("system calls", error))
		return FALSE;
	for (int number = 0; number < SYSTEM_CALL_LIMIT; number++) {
		g_autofree char *name = g_strconcat("syscall:", system_call_name(number), NULL);
		if (!g_str_has_prefix(name, "syscall:syscall_"))
			event_list_add(list, name, "syscall", "");
	}
	return TRUE;
}

gboolean event_list_tracepoints(GArray *list, GError **error)
{
	g_autoptr(GPtrArray) names =
		may_trace("tracepoints", error) ? tracepoints_list(error) : NULL;
	for (guint i = 0; names && i < names->len; i++)
		event_list_add(list, names->pdata[i], "tracepoint", "");
	return names != NULL;
}

gboolean event_list_probes(GArray *list, const struct probe_target *target, const char *file,
			   GError **error)
{
	g_autoptr(GPtrArray) files = target_files_find(target, file);
	for (guint i = 0; i < files->len; i++) {
		const struct target_file *found = files->pdata[i];
		g_autoptr(GArray) notes = usdt_notes_read(found->elf);
		g_autoptr(GHashTable) seen =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		for (guint n = 0; n < notes->len; n++) {
			const struct usdt_note *note = &g_array_index(notes, struct usdt_note, n);
			char *name = g_strjoin(":", "usdt", note->provider, note->name, NULL);
			if (g_hash_table_add(seen, name))
				event_list_add(list, name, "usdt", found->path);
		}
	}
	return files->len ||
	       usage_fail(error, "no program or library of it can be read.\nGive a pid "
				 "of your own, a program or a library.");
}

gboolean event_check_probes(GError **error)
{
	if (pmu_type(PMU_FOLDER, "uprobe") < 0)
		return collector_fail(error, NO_UPROBES);
	return has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON) ||
	       collector_fail(error, PROBES_NEED_ROOT);
}
