/* profd events: lists what -e takes. */
#include <fnmatch.h>
#include <unistd.h>

#include "analysis/output/json_emitter.h"
#include "base/text/messages.h"
#include "base/text/table.h"
#include "base/text/values.h"
#include "collectors/agent/selection.h"
#include "collectors/events/event_list.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/options.h"
#include "daemon/recording/served_events.h"

/* On a terminal, a kind with more events than this is summed up unless a glob asks for it. */
#define MOST_UNASKED_ROWS 100

static gboolean list_agent_groups(GArray *list, GError **error)
{
	g_autoptr(catalogue) catalogue = catalogue_new_own();
	struct event_set all = selection_resolve("all", catalogue);
	g_autofree const char **groups = selection_groups(&all, catalogue);
	for (const char **group = groups; *group; group++) {
		g_autoptr(GString) members = g_string_new(NULL);
		for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++)
			if (catalogue->types[id] &&
			    g_str_equal(catalogue->types[id]->group, *group))
				g_string_append_printf(members, "%s%s", members->len ? ", " : "",
						       catalogue->types[id]->name);
		event_list_add(list, *group, "agent", members->str);
	}
	return TRUE;
}

static const struct {
	const char *kind, *plural;
	gboolean (*list)(GArray *list, GError **error);
} kinds[] = {
	{ "agent", "groups", list_agent_groups },
	{ "software", "software counters", event_list_software },
	{ "hardware", "hardware counters", event_list_hardware },
	{ "syscall", "system calls", event_list_system_calls },
	{ "tracepoint", "tracepoints", event_list_tracepoints },
};

/* A word without a wildcard may be any part of a name, or a kind. */
static bool matches(const char *glob, const struct listed_event *event)
{
	g_autofree char *part = g_strconcat("*", glob, "*", NULL);
	return fnmatch(strpbrk(glob, "*?[") ? glob : part, event->name, FNM_CASEFOLD) == 0 ||
	       g_ascii_strcasecmp(glob, event->kind) == 0;
}

static void keep_matches(GArray *list, const char *glob)
{
	for (guint i = list->len; glob && i-- > 0;)
		if (!matches(glob, &g_array_index(list, struct listed_event, i)))
			g_array_remove_index(list, i);
}

/* Adds to @lacks why a kind has no events. */
static void list_machine(GArray *list, bool sums_up, GPtrArray *lacks)
{
	g_auto(served_events) served = served_events_ask();
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		g_autoptr(GError) error = NULL;
		guint before = list->len;
		if (!served_events_list(&served, kinds[i].kind, kinds[i].list, list, &error))
			g_ptr_array_add(lacks, g_strdup_printf("no %s: %s", kinds[i].plural,
							       event_cause(error)));
		if (!sums_up || list->len - before <= MOST_UNASKED_ROWS)
			continue;
		g_autofree char *about = g_strdup_printf("%u of them: `profd events %s`",
							 list->len - before, kinds[i].kind);
		g_array_set_size(list, before);
		event_list_add(list,
			       kinds[i].list == event_list_system_calls ? "syscall:NAME"
									: "SUBSYSTEM:TRACEPOINT",
			       kinds[i].kind, about);
	}
	g_autoptr(GError) error = NULL;
	bool is_served;
	if (!served_events_check_probes(&served, &is_served, &error)) {
		g_ptr_array_add(lacks, g_strdup_printf("no probes: %s", error->message));
		return;
	}
	event_list_add(list, "uprobe:FILE:FUNCTION", "uprobe",
		       is_served ? SERVED : "any function, as uprobe:libc:malloc");
	event_list_add(list, "usdt:PROVIDER:NAME", "usdt", "`profd events --probes PID|PROGRAM`");
}

static gboolean list_probes(GArray *list, const char *whose, GError **error)
{
	guint64 number = 0;
	bool is_pid = g_ascii_string_to_unsigned(whose, 10, 1, INT32_MAX, &number, NULL);
	pid_t pid = (pid_t)number;
	struct scope scope = { .pids = &pid, .pid_count = is_pid };
	g_autofree char *program = is_pid ? NULL : g_find_program_in_path(whose);
	g_auto(GStrv) environment = g_get_environ();
	struct probe_target target = { &scope, program, environment, NULL };
	if (is_pid && !scope_check(&scope, error))
		return FALSE;
	if (event_list_probes(list, &target, is_pid || program ? NULL : whose, error))
		return TRUE;
	g_prefix_error(error, "--probes %s: ", whose);
	return FALSE;
}

static void print_json(const GArray *list, const GPtrArray *lacks)
{
	g_auto(json_emitter) json = json_emitter_start(NULL);
	emit_open(&json, NULL, '{');
	emit_open(&json, "events", '[');
	for (guint i = 0; i < list->len; i++) {
		const struct listed_event *event = &g_array_index(list, struct listed_event, i);
		emit_open(&json, NULL, '{');
		emit_text(&json, "name", event->name);
		emit_text(&json, "kind", event->kind);
		emit_text(&json, "about", event->about);
		emit_close(&json, '}');
	}
	emit_close(&json, ']');
	EMIT_EACH(&json, "notes", i, 0, lacks->len, emit_text(&json, NULL, lacks->pdata[i]));
	emit_close(&json, '}');
	puts(json.text->str);
}

static void print_table(const GArray *list, const GPtrArray *lacks)
{
	g_autoptr(table) table = table_new("!Event|Kind|~About");
	for (guint i = 0; i < list->len; i++) {
		const struct listed_event *event = &g_array_index(list, struct listed_event, i);
		table_add(table, event->name);
		table_add(table, event->kind);
		table_add(table, event->about);
	}
	if (list->len)
		table_print(table, stdout);
	fflush(stdout);
	for (guint i = 0; i < lacks->len; i++)
		message_print("%s", (const char *)lacks->pdata[i]);
}

int command_events(int argc, char **argv)
{
	gboolean as_json = FALSE;
	g_autofree char *whose = NULL;
	const GOptionEntry entries[] = {
		{ "probes", 0, 0, G_OPTION_ARG_FILENAME, &whose,
		  "List the USDT probes of this program, library or pid", "PROGRAM" },
		{ "json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print one JSON object", NULL },
		{ 0 },
	};
	g_autoptr(GOptionContext) context = g_option_context_new("[GLOB]");
	g_option_context_set_summary(context, "List what -e takes on this machine, for this user.");
	g_option_context_add_main_entries(context, entries, NULL);
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) words = options_parse(context, entries, argv, &error);
	if (!words)
		return message_fail(error);
	const char *glob = words[1];
	if (glob && words[2]) {
		message_print(
			"events takes one glob.\nQuote it, so that the shell leaves it alone.");
		return EXIT_WRONG_USAGE;
	}

	g_autoptr(GArray) list = event_list_new();
	g_autoptr(GPtrArray) lacks = g_ptr_array_new_with_free_func(g_free);
	if (!whose)
		list_machine(list, !glob && !as_json && isatty(STDOUT_FILENO), lacks);
	else if (!list_probes(list, whose, &error))
		return message_fail(error);
	keep_matches(list, glob);
	if (glob && list->len)
		g_ptr_array_set_size(lacks, 0);
	else if (glob)
		g_ptr_array_insert(lacks, 0,
				   g_strdup_printf("no event matches \"%s\".\nLeave it out "
						   "to see all.",
						   glob));
	else if (!list->len)
		g_ptr_array_add(lacks, g_strdup_printf("%s has no USDT probes.\nProbe a function "
						       "with -e uprobe:FILE:FUNCTION.",
						       whose));
	(as_json ? print_json : print_table)(list, lacks);
	int status = message_finish_output("list");
	return list->len ? status : EXIT_FAILED;
}
