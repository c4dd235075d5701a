/* Turns --calls, --call-context, --coverage and --heap-snapshot into globs and events. */
#include "daemon/cli/managed_options.h"

#include "base/text/messages.h"
#include "base/text/values.h"
#include "collectors/agent/selection.h"

void managed_options_clear(struct managed_options *options)
{
	g_strfreev(options->calls);
	g_strfreev(options->coverage);
}

/* Commas part globs, except between type arguments. There `?` stands in for them, as it does for
 * all else that would end an option on its way into the runtime. */
static void add_globs(GStrvBuilder *globs, const char *text)
{
	g_autofree char *copy = g_strdup(text);
	int depth = 0;
	for (char *at = copy; *at; at++) {
		depth += (*at == '<') - (*at == '>');
		if (*at == ',' && depth > 0)
			*at = '?';
	}
	g_auto(GStrv) parts = g_strsplit(copy, ",", -1);
	for (char **part = parts; *part; part++)
		if (*g_strstrip(*part))
			g_strv_builder_add(globs, g_strdelimit(*part, " \t\r\n\"'\\", '?'));
}

static gboolean split_globs(const char *option, GStrv *list, GError **error)
{
	if (!*list)
		return TRUE;
	g_autoptr(GStrvBuilder) globs = g_strv_builder_new();
	for (char **text = *list; *text; text++) {
		if (**text == '-')
			return usage_fail(
				error,
				"%s needs a glob, but \"%s\" follows it.\n"
				"Name methods, a class or an assembly, as in %s 'Shop.*'.",
				option, *text, option);
		add_globs(globs, *text);
	}
	g_strfreev(*list);
	*list = g_strv_builder_end(globs);
	return **list || usage_fail(error,
				    "%s cannot be empty.\n"
				    "Name methods, a class or an assembly, as in %s 'Shop.*'.",
				    option, option);
}

gboolean managed_options_check(struct managed_options *options, GError **error)
{
	return split_globs("--calls", &options->calls, error) &&
	       split_globs("--coverage", &options->coverage, error);
}

static void add_group(char **list, bool is_wanted, const char *group)
{
	if (!is_wanted)
		return;
	g_autofree char *before = *list;
	*list = g_strjoin(",", before ?: DEFAULT_EVENTS, group, NULL);
}

void managed_options_add_events(const struct managed_options *options, char **list)
{
	add_group(list, options->calls || options->call_context, "calls");
	add_group(list, options->call_context, "values");
	add_group(list, options->coverage, "coverage");
	add_group(list, options->heap_snapshot, "snapshot");
}

gboolean managed_options_ask_for_mono(const struct managed_options *options)
{
	return options->calls || options->call_context || options->coverage ||
	       options->heap_snapshot;
}

static void mention_start(const char *name)
{
	message_print(
		"Mono chooses the methods for --%s at its start, by `mono "
		"--profile=profd:%s=GLOB`.\nThis attach records those, whatever its own glob.",
		name, name);
}

void managed_options_mention_start(const struct managed_options *options)
{
	if (options->calls)
		mention_start("calls");
	if (options->coverage)
		mention_start("coverage");
}
