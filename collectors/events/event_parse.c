/* Splits the list behind -e, and tells the kernel's events from the agent's. */
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/text/values.h"
#include "collectors/events/counters.h"
#include "collectors/events/suggestion.h"
#include "collectors/wall/system_calls.h"

#define LONGEST_EVENT_NAME 4096

static void site_clear(void *data)
{
	struct probe_site *site = data;
	close(site->file);
	g_free(site->path);
}

static void event_clear(struct kernel_event *event)
{
	g_free(event->name);
	g_free(event->file);
	g_free(event->where);
	g_free(event->what);
	g_clear_pointer(&event->sites, g_array_unref);
	*event = (struct kernel_event){ 0 };
}

void kernel_events_free(struct kernel_events *events)
{
	for (unsigned i = 0; i < events->count; i++)
		event_clear(&events->each[i]);
	g_free(events);
}

static bool starts_with(const char *word, const char *prefix)
{
	return g_ascii_strncasecmp(word, prefix, strlen(prefix)) == 0;
}

/* A path may hold spaces, and a C++ name commas too. */
static size_t uprobe_length(const char *word)
{
	size_t at = strlen("uprobe:");
	at += strcspn(word + at, ":,\r\n");
	for (int depth = 0; word[at] && (depth || !strchr(LIST_SEPARATORS, word[at])); at++) {
		if (g_str_has_prefix(word + at, ":operator")) {
			at += strlen(":operator");
			bool is_named = g_str_has_prefix(word + at, " new") ||
					g_str_has_prefix(word + at, " delete");
			at += is_named + strspn(word + at, "<>=-") - 1;
		} else if (strchr("(<", word[at])) {
			depth++;
		} else if (depth && strchr(")>", word[at])) {
			depth--;
		}
	}
	return at;
}

static size_t word_length(const char *word)
{
	if (starts_with(word, "uprobe:"))
		return uprobe_length(word);
	size_t at = strcspn(word, LIST_SEPARATORS ":/");
	/* Commas part a PMU's terms too. */
	if (word[at] == '/') {
		size_t end = at + 1 + strcspn(word + at + 1, "/: \t\r\n");
		at = word[end] == '/' ? end : at;
	}
	return at + strcspn(word + at, LIST_SEPARATORS);
}

static gboolean parse_calls(const char *glob, struct kernel_event *event, GError **error)
{
	event->kind = KERNEL_EVENT_SYSTEM_CALL;
	event->type = PERF_TYPE_TRACEPOINT;
	g_auto(suggestion) near = suggestion_for(glob);
	bool takes_nameless = g_str_equal(glob, "*") || g_str_has_prefix(glob, "syscall_");
	bool has_any = false;
	for (int number = 0; number < SYSTEM_CALL_LIMIT; number++) {
		const char *name = system_call_name(number);
		if (!takes_nameless && g_str_has_prefix(name, "syscall_"))
			continue;
		suggestion_consider(&near, name);
		if (fnmatch(glob, name, 0) == 0) {
			event->calls[number / 64] |= 1ull << number % 64;
			has_any = true;
		}
	}
	g_autofree char *wide = g_strconcat(glob, "64", NULL);
	g_auto(suggestion) widened = suggestion_for(wide);
	for (int number = 0; !has_any && number < SYSTEM_CALL_LIMIT; number++)
		if (g_str_equal(wide, system_call_name(number)))
			suggestion_consider(&widened, wide);
	g_autofree char *cure =
		suggestion_cure(widened.best ? &widened : &near,
				"syscall:", "List them with `profd events 'syscall:*'`.");
	return has_any || usage_fail(error, "no system call is called \"%s\".\n%s", glob, cure);
}

static gboolean parse_uprobe(const char *rest, struct kernel_event *event, GError **error)
{
	const char *colon = strchr(rest, ':');
	if (!colon || colon == rest || !colon[1])
		return usage_fail(error,
				  "\"%s\" lacks a file or a function.\n"
				  "Write uprobe:FILE:FUNCTION, as in uprobe:libc:malloc.",
				  event->name);
	event->kind = KERNEL_EVENT_UPROBE;
	event->where = g_strndup(rest, colon - rest);
	event->file = g_strdup(event->where);
	event->what = g_strdup(colon + 1);
	return TRUE;
}

static gboolean parse_usdt(const char *rest, struct kernel_event *event, GError **error)
{
	g_auto(GStrv) parts = g_strsplit(rest, ":", -1);
	guint count = g_strv_length(parts);
	if (count < 2 || count > 3 || g_strv_contains((const char *const *)parts, ""))
		return usage_fail(error,
				  "\"%s\" is not usdt:PROVIDER:NAME or usdt:FILE:PROVIDER:NAME.\n"
				  "List a program's probes with `profd events --probes PROGRAM`.",
				  event->name);
	event->kind = KERNEL_EVENT_USDT;
	event->file = count == 3 ? g_strdup(parts[0]) : NULL;
	event->where = g_strdup(parts[count - 2]);
	event->what = g_strdup(parts[count - 1]);
	return TRUE;
}

static bool is_identifier(const char *text)
{
	return *text && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")];
}

static gboolean parse_tracepoint(struct kernel_event *event, GError **error)
{
	const char *colon = strchr(event->name, ':');
	event->kind = KERNEL_EVENT_TRACEPOINT;
	event->type = PERF_TYPE_TRACEPOINT;
	event->where = g_strndup(event->name, colon - event->name);
	event->what = g_strdup(colon + 1);
	if (is_identifier(event->where) && is_identifier(event->what))
		return TRUE;
	if (strpbrk(event->name, "*?["))
		return usage_fail(error,
				  "\"%s\" is a glob, and tracepoints are named one by one.\n"
				  "List them with `profd events '%s'`.",
				  event->name, event->name);
	return usage_fail(
		error,
		"no event is spelt like \"%s\".\nWrite syscall:NAME, SUBSYSTEM:TRACEPOINT, "
		"uprobe:FILE:FUNCTION or usdt:PROVIDER:NAME.",
		event->name);
}

/* perf's p asks for less skid, which only the innermost frame would show. */
static gboolean parse_modifiers(const char *letters, struct kernel_event *event, GError **error)
{
	event->excludes_kernel = strchr(letters, 'u') && !strchr(letters, 'k');
	event->excludes_user = strchr(letters, 'k') && !strchr(letters, 'u');
	return !letters[strspn(letters, "ukp")] ||
	       usage_fail(error,
			  "\"%s\" has a modifier that profd does not know.\n"
			  "Write :u to count in the program alone, or :k for the kernel alone.",
			  event->name);
}

static gboolean refuse_counter(const char *name, const char *typed, GError **error)
{
	g_auto(suggestion) near = suggestion_for(name);
	g_autoptr(GPtrArray) names = counter_names(true);
	for (guint i = 0; i < names->len; i++)
		suggestion_consider(&near, names->pdata[i]);
	g_autofree char *cure = suggestion_cure(&near, "", "List them with `profd events`.");
	return usage_fail(error, "this machine has no counter called \"%s\".\n%s", typed, cure);
}

/* Clears @is_kernels for a word that is left to the agent. */
static gboolean parse_word(struct kernel_event *event, bool *is_kernels, GError **error)
{
	const char *word = event->name;
	g_autofree char *lower = g_ascii_strdown(word, -1);
	if (starts_with(word, "syscall:"))
		return parse_calls(strchr(lower, ':') + 1, event, error);
	if (starts_with(word, "uprobe:"))
		return parse_uprobe(strchr(word, ':') + 1, event, error);
	if (starts_with(word, "usdt:"))
		return parse_usdt(strchr(word, ':') + 1, event, error);
	if (starts_with(word, "uretprobe:") || starts_with(word, "kprobe:"))
		return usage_fail(
			error,
			"profd plants no probe such as \"%s\".\n"
			"Name a tracepoint, or a function's entry with uprobe:FILE:FUNCTION.",
			word);

	size_t length = strcspn(lower, ":");
	const char *slash = memrchr(lower, '/', length);
	if (slash && slash != strchr(lower, '/'))
		length = slash + 1 - lower;
	g_autofree char *name = g_strndup(lower, length);
	const char *modifiers = lower + length + (lower[length] == ':');
	if (counter_find(name, event))
		return parse_modifiers(modifiers, event, error);
	if (slash || (*modifiers && !modifiers[strspn(modifiers, "ukp")]))
		return refuse_counter(name, word, error);
	*event = (struct kernel_event){ .name = event->name };
	*is_kernels = lower[length];
	return !*is_kernels || parse_tracepoint(event, error);
}

static bool is_repeat(const struct kernel_events *events, const struct kernel_event *event)
{
	int (*compare)(const char *, const char *) =
		event->kind == KERNEL_EVENT_UPROBE ? strcmp : g_ascii_strcasecmp;
	for (unsigned i = 0; i < events->count; i++)
		if (compare(events->each[i].name, event->name) == 0)
			return true;
	return false;
}

/* Moves it, unless it is there already. */
static gboolean add_event(struct kernel_events *events, struct kernel_event *event, GError **error)
{
	if (is_repeat(events, event))
		return TRUE;
	if (events->count == MOST_KERNEL_EVENTS)
		return usage_fail(error,
				  "a recording takes at most %d of the kernel's events.\n"
				  "Name fewer. A glob of system calls counts as one.",
				  MOST_KERNEL_EVENTS);
	event->sites = g_array_new(FALSE, FALSE, sizeof(struct probe_site));
	g_array_set_clear_func(event->sites, site_clear);
	events->each[events->count++] = *event;
	*event = (struct kernel_event){ 0 };
	return TRUE;
}

struct kernel_events *kernel_events_parse(const char *list, char **others, GError **error)
{
	g_autoptr(kernel_events) events = g_new0(struct kernel_events, 1);
	g_autoptr(GString) rest = g_string_new(NULL);
	*others = NULL;
	while (*(list += strspn(list, LIST_SEPARATORS))) {
		size_t length = word_length(list);
		struct kernel_event event = { .name = g_strndup(list, length) };
		list += length;
		bool is_kernels = true;
		bool is_good =
			(length <= LONGEST_EVENT_NAME ||
			 usage_fail(error, "an event's name has more than %d bytes.\nShorten it.",
				    LONGEST_EVENT_NAME)) &&
			parse_word(&event, &is_kernels, error) &&
			(!is_kernels || add_event(events, &event, error));
		if (!is_kernels)
			g_string_append_printf(rest, "%s%s", rest->len ? "," : "", event.name);
		event_clear(&event);
		if (!is_good)
			return NULL;
	}
	*others = rest->len ? g_strdup(rest->str) : NULL;
	return g_steal_pointer(&events);
}
