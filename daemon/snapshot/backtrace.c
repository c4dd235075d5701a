/* Prints from the JSON, so that a stored report and a fresh dump read the same. */
#include "daemon/snapshot/backtrace.h"

#include <inttypes.h>

#include "analysis/profile/libraries.h"
#include "analysis/profile/order.h"
#include "analysis/profile/source_files.h"
#include "analysis/profile/terms.h"
#include "base/text/figures.h"
#include "base/text/printable.h"
#include "base/text/values.h"
#include "daemon/snapshot/lock_text.h"
#include "daemon/snapshot/report_fields.h"
#include "daemon/snapshot/shown_frames.h"
#include "daemon/snapshot/signal_names.h"
#include "daemon/snapshot/snapshot_json.h"

#define LINE_WIDTH 100
#define LONGEST_CYCLE 16
#define FEWEST_TURNS_FOLDED 4
#define REGISTERS_IN_A_LINE 4
#define TASKS_NAMED 8

static G_GNUC_PRINTF(2, 3) void add_line(GString *to, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	printable_append(to, text);
	g_string_append_c(to, '\n');
}

char *backtrace_describe_signal(json_object *object)
{
	GString *text = g_string_new(field_text(object, "signal") ?: "unknown signal");
	const char *address = field_text(object, "fault_address");
	const char *meaning =
		field_flag(object, "stack_overflow")
			? "stack overflow"
			: signal_code_meaning((int)field_number(object, "signal_number"),
					      field_text(object, "signal_code"));
	if (address)
		g_string_append_printf(text, " at %s", address);
	if (meaning)
		g_string_append_printf(text, " (%s)", meaning);
	return g_string_free(text, FALSE);
}

static bool is_interpreted(json_object *frame)
{
	return g_strcmp0(field_text(frame, "kind"), "interpreted") == 0;
}

json_object *backtrace_culprit(json_object *thread)
{
	for (size_t i = 0; i < field_count(thread, "frames"); i++)
		if (field_flag(field_item(thread, "frames", i), "blamed"))
			return field_item(thread, "frames", i);
	json_object *culprit = field_item(thread, "frames", 0);
	enum code_layer highest = LAYER_START;
	for (size_t i = 0; i < field_count(thread, "frames") && highest != LAYER_USER; i++) {
		json_object *frame = field_item(thread, "frames", i);
		struct code_names names = { .function = field_text(frame, "function"),
					    .module = field_text(frame, "module"),
					    .file = field_text(frame, "file"),
					    .is_inlined = field_flag(frame, "inlined"),
					    .is_interpreted = is_interpreted(frame),
					    .is_stub = field_flag(frame, "stub") };
		/* A wild call ends where there is no code. */
		if (!names.module && g_strcmp0(field_text(frame, "kind"), "native") == 0)
			continue;
		enum code_layer layer = code_layer_of(names);
		if (layer > highest) {
			highest = layer;
			culprit = frame;
		}
	}
	return culprit;
}

char *backtrace_name_culprit(json_object *thread)
{
	json_object *frame = backtrace_culprit(thread);
	const char *function = field_text(frame, "function"), *file = field_text(frame, "file");
	return function && file && is_interpreted(frame)
		       ? g_strdup_printf("%s (%s)", function, source_module_of(file))
		       : g_strdup(function);
}

static void add_frame(GString *to, json_object *frame, int64_t number)
{
	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "  #%-3" PRId64 " %s", number, field_text(frame, "function") ?: "?");
	if (field_flag(frame, "inlined"))
		g_string_append(line, field_flag(frame, "guessed") ? " (inlined, a guess)"
								   : " (inlined)");
	const char *file = field_text(frame, "file"), *module = field_text(frame, "module");
	if (file)
		g_string_append_printf(line, " at %s", file);
	if (file && field_number(frame, "line"))
		g_string_append_printf(line, ":%" PRId64, field_number(frame, "line"));
	if (is_interpreted(frame) &&
	    (file || field(frame, "compiled", json_type_boolean) || field_flag(frame, "stub")))
		g_string_append_printf(line, "  [%s]", field_text(frame, "runtime") ?: "?");
	else if (!is_interpreted(frame) && !field_flag(frame, "inlined"))
		g_string_append_printf(line, "  [%s%s%s]", module ?: "", module ? "+" : "",
				       field_text(frame, "offset") ?: "?");
	add_line(to, "%s", line->str);
}

/* How many frames from @first on repeat the @period frames before them, in whole turns. */
static size_t count_repeats(const GArray *shown, size_t first, size_t period)
{
	const struct shown_frame *all = (const struct shown_frame *)shown->data;
	size_t end = first;
	while (end < shown->len && !all[end].omitted_before &&
	       json_object_equal(all[end].frame, all[end - period].frame))
		end++;
	return (end - first) / period * period;
}

/* Returns how many frames from @first on it has folded into one line. */
static size_t fold_recursion(GString *to, const GArray *shown, size_t first, size_t printed)
{
	for (size_t period = 1; period <= MIN(printed, LONGEST_CYCLE); period++) {
		size_t repeats = count_repeats(shown, first, period);
		if (repeats / period < FEWEST_TURNS_FOLDED)
			continue;
		if (period == 1)
			add_line(to, "       ... that frame %zu more times", repeats);
		else
			add_line(to, "       ... those %zu frames %zu more times", period,
				 repeats / period);
		return repeats;
	}
	return 0;
}

static void add_truncation(GString *to, const char *cause)
{
	for (uint32_t i = 0; cause && i < TRUNCATION_COUNT; i++)
		if (g_str_equal(truncation_term(i).key, cause))
			add_line(to, "       [truncated: %s]", truncation_term(i).text);
}

static char *describe_stack(json_object *thread, enum frame_view view)
{
	GString *text = g_string_new(NULL);
	json_object *exception = field(thread, "managed_exception", json_type_object);
	const char *message = field_text(exception, "message");
	if (exception)
		add_line(text, "  Exception %s%s%s", field_text(exception, "type") ?: "?",
			 message && *message ? ": " : "", message ?: "");
	for (size_t i = 0; view != VIEW_MANAGED && i < field_count(thread, "kernel_frames"); i++)
		add_line(text, "       %s  [kernel]",
			 json_object_get_string(field_item(thread, "kernel_frames", i)) ?: "?");

	g_autoptr(GArray) shown = shown_frames_of(thread, view);
	if (!shown->len && view == VIEW_MANAGED)
		add_line(text, "       [no managed frames]");
	for (size_t i = 0, printed = 0; i < shown->len;) {
		const struct shown_frame *each = &g_array_index(shown, struct shown_frame, i++);
		if (each->omitted_before)
			add_line(text, "       ... %s frames left out",
				 figure_count(each->omitted_before).text);
		add_frame(text, each->frame, (int64_t)each->number);
		size_t folded = fold_recursion(text, shown, i, ++printed);
		i += folded;
		printed = folded ? 0 : printed;
	}
	add_truncation(text, field_text(thread, "truncated"));
	return g_string_free(text, FALSE);
}

static char *describe_state(json_object *thread)
{
	const char *call = field_text(thread, "system_call");
	const char *gil = field_text(thread, "gil") ?: "";
	g_autofree char *signal =
		field_flag(thread, "crashed") ? backtrace_describe_signal(thread) : NULL;
	GString *text = g_string_new(signal ? "crashed with " : field_text(thread, "state") ?: "?");
	g_string_append(text, signal ?: "");
	if (field_flag(thread, "state_guessed"))
		g_string_append(text, " (a guess)");
	if (call)
		g_string_append_printf(text, " in %s", call);
	if (g_str_equal(gil, "held"))
		g_string_append(text, ", holding the GIL");
	else if (g_str_equal(gil, "awaited"))
		g_string_append(text, ", waiting for the GIL");
	else if (signal && g_str_equal(gil, "released"))
		g_string_append(text, ", without the GIL");
	lock_text_add_state(text, thread);
	return g_string_free(text, FALSE);
}

/* The odd one out is what a reader looks for, so the crowds come last. */
static int compare_groups(const void *left, const void *right)
{
	const GPtrArray *a = *(GPtrArray *const *)left, *b = *(GPtrArray *const *)right;
	return COMPARE(a->len, b->len);
}

/* Of arrays of the threads that have the same state and stack. A crashed one stands alone. */
static GPtrArray *group_threads(json_object *report, enum frame_view view)
{
	GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (size_t i = 0; i < field_count(report, "threads"); i++) {
		json_object *thread = field_item(report, "threads", i);
		g_autofree char *state = describe_state(thread);
		g_autofree char *stack = describe_stack(thread, view);
		g_autofree char *key = g_strjoin("\t", stack, state, NULL);
		GPtrArray *group = g_hash_table_lookup(known, key);
		if (!group || field_flag(thread, "crashed")) {
			group = g_ptr_array_new();
			g_ptr_array_add(groups, group);
			g_hash_table_insert(known, g_steal_pointer(&key), group);
		}
		g_ptr_array_add(group, thread);
	}
	g_ptr_array_sort(groups, compare_groups);
	return groups;
}

/* A name stands once for a run of threads that share it. */
static void add_members(GString *to, const GPtrArray *threads)
{
	g_autoptr(GString) line = g_string_new(" ");
	for (guint i = 0; i < threads->len; i++) {
		const char *name = field_text(threads->pdata[i], "name") ?: "";
		const char *next =
			i + 1 < threads->len ? field_text(threads->pdata[i + 1], "name") : NULL;
		size_t before = line->len;
		g_string_append_printf(line, " %" PRId64, field_number(threads->pdata[i], "tid"));
		if (*name && g_strcmp0(name, next) != 0)
			g_string_append_printf(line, " \"%s\"%s", name, next ? "," : "");
		if (line->len > LINE_WIDTH) {
			add_line(to, "%.*s", (int)before, line->str);
			g_string_erase(line, 1, (gssize)before - 1);
		}
	}
	add_line(to, "%s", line->str);
}

static void add_registers(GString *to, json_object *registers)
{
	g_autoptr(GString) line = g_string_new(NULL);
	int count = 0;
	json_object_object_foreach(registers, name, value)
	{
		g_string_append_printf(line, "  %-3s %-18s", name,
				       json_object_get_string(value) ?: "?");
		if (++count % REGISTERS_IN_A_LINE && count < json_object_object_length(registers))
			continue;
		add_line(to, "%s", g_strchomp(line->str));
		g_string_truncate(line, 0);
	}
}

static void add_group(GString *to, const GPtrArray *threads, enum frame_view view)
{
	json_object *first = threads->pdata[0];
	g_autofree char *state = describe_state(first), *stack = describe_stack(first, view);
	g_string_append_c(to, '\n');
	if (threads->len == 1) {
		const char *name = field_text(first, "name") ?: "";
		add_line(to, "Thread %" PRId64 "%s%s%s: %s", field_number(first, "tid"),
			 *name ? " \"" : "", name, *name ? "\"" : "", state);
	} else {
		add_line(to, "%s threads: %s", figure_count(threads->len).text, state);
		add_members(to, threads);
	}
	g_string_append(to, stack);
	json_object *registers = field(first, "registers", json_type_object);
	if (field_flag(first, "crashed") && registers)
		add_registers(to, registers);
}

static void append_task(GString *to, json_object *task)
{
	if (field_number(task, "id"))
		g_string_append_printf(to, " %" PRId64, field_number(task, "id"));
	if (field_text(task, "name"))
		g_string_append_printf(to, " \"%s\"", field_text(task, "name"));
	if (field_text(task, "awaits"))
		g_string_append_printf(to, " (awaits \"%s\")", field_text(task, "awaits"));
}

static void add_tasks(GString *to, json_object *group, enum frame_view view)
{
	int64_t count = field_number(group, "count");
	const char *kind = field_text(group, "kind") ?: "task",
		   *reason = field_text(group, "reason");
	g_autoptr(GString) members = g_string_new(NULL);
	size_t named = 0;
	for (; named < MIN(field_count(group, "members"), TASKS_NAMED) &&
	       members->len < LINE_WIDTH / 2;
	     named++)
		append_task(members, field_item(group, "members", named));
	g_autofree char *state = g_strconcat(field_text(group, "state") ?: "?",
					     reason ? " in " : NULL, reason, NULL);
	g_string_append_c(to, '\n');
	if (count == 1)
		add_line(to, "%s%s: %s", g_str_equal(kind, "goroutine") ? "Goroutine" : "Task",
			 members->str, state);
	else
		add_line(to, "%s %ss: %s", figure_count(count).text, kind, state);
	if (count > 1 && members->len)
		add_line(to, " %s%s", members->str, (int64_t)named < count ? " ..." : "");
	g_autofree char *stack = describe_stack(group, view);
	g_string_append(to, stack);
}

static void add_crash_facts(GString *to, json_object *report)
{
	g_autofree char *signal = backtrace_describe_signal(report);
	add_line(to, "Crashed:   %s", signal);
	int64_t sender = field_number(report, "sender_pid");
	if (g_strcmp0(field_text(report, "signal_code"), "SI_TKILL") != 0 && sender)
		add_line(to, "Sender:    pid %" PRId64, sender);
	json_object *first = field(report, "while_handling", json_type_object);
	if (first) {
		g_autofree char *earlier = backtrace_describe_signal(first);
		add_line(to, "Handling:  %s", earlier);
	}
	if (field_text(report, "failfast_message"))
		add_line(to, "Fail-fast: %s", field_text(report, "failfast_message"));
	if (field_text(report, "offset_free_hash"))
		add_line(to, "Hashes:    %s offset-free, %s offset-rich",
			 field_text(report, "offset_free_hash"),
			 field_text(report, "offset_rich_hash") ?: "?");
	if (field_text(report, "flight_recording"))
		add_line(to, "Before it: %s", field_text(report, "flight_recording"));
	json_object *hook = field(report, "hook", json_type_object);
	if (hook)
		add_line(to, "Hook:      %s", field_text(hook, "outcome") ?: "?");
}

static void add_heading(GString *to, json_object *report)
{
	size_t threads = field_count(report, "threads");
	int64_t resident = field_number(field(report, "memory", json_type_object), "resident");
	g_autofree char *memory = g_strdup_printf(", %s resident", figure_size(resident).text);
	add_line(to, "Process:   %" PRId64 " (%s), %s thread%s%s", field_number(report, "pid"),
		 field_text(report, "name") ?: "?", figure_count(threads).text,
		 threads == 1 ? "" : "s", resident ? memory : "");
	g_autoptr(GString) command = g_string_new(NULL);
	for (size_t i = 0; i < field_count(report, "arguments"); i++)
		g_string_append_printf(command, " %s",
				       json_object_get_string(field_item(report, "arguments", i))
					       ?: "");
	if (command->len)
		add_line(to, "Command:  %s", command->str);
	add_line(to, "Time:      %s", field_text(report, "time") ?: "?");
	bool is_crash_report = g_strcmp0(field_text(report, "kind"), "crash") == 0;
	if (is_crash_report || field_text(report, "signal"))
		add_crash_facts(to, report);
	if (is_crash_report && g_strcmp0(field_text(report, "stage"), "done") != 0)
		add_line(to, "Cut short: at the stage %s", field_text(report, "stage") ?: "?");
}

static void add_note(GString *to, const char *note)
{
	g_auto(GStrv) lines = g_strsplit(note ?: "", "\n", -1);
	for (char **line = lines; *line; line++)
		add_line(to, "%-11s%s", line == lines ? "Note:" : "", *line);
}

gboolean backtrace_parse_view(const char *text, bool as_json, enum frame_view *view, GError **error)
{
	if (!frame_view_parse("--frames", text, view, error))
		return FALSE;
	return !as_json || !text || *view == VIEW_ALL ||
	       usage_fail(error, "--frames is for the text, and --json always has all frames.\n"
				 "Leave one of them out.");
}

char *backtrace_spell(json_object *report, bool as_json, enum frame_view view)
{
	if (as_json)
		return g_strconcat(snapshot_json_spell(report), "\n", NULL);
	GString *to = g_string_new(NULL);
	add_heading(to, report);
	g_autoptr(GPtrArray) deadlocks = lock_text_deadlocks(report);
	for (guint i = 0; i < deadlocks->len; i++)
		add_line(to, "%s", (const char *)deadlocks->pdata[i]);
	for (size_t i = 0; i < field_count(report, "notes"); i++)
		add_note(to, json_object_get_string(field_item(report, "notes", i)));
	/* They come first, since most threads of such a program only wait for one to run. */
	for (size_t i = 0; i < field_count(report, "tasks"); i++)
		add_tasks(to, field_item(report, "tasks", i), view);
	g_autoptr(GPtrArray) groups = group_threads(report, view);
	for (guint i = 0; i < groups->len; i++)
		add_group(to, groups->pdata[i], view);
	return g_string_free(to, FALSE);
}
