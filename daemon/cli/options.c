/* What GOption lacks: glued values, forgotten values, and cures. */
#include "daemon/cli/options.h"

#include <stdbool.h>
#include <string.h>

#include "base/text/values.h"
#include "daemon/cli/foreign_options.h"

#define UNKNOWN_OPTION "Unknown option "

/* The option that @word starts, or NULL. */
static const GOptionEntry *find_entry(const GOptionEntry *entries, const char *word)
{
	if (word[0] != '-' || !word[1])
		return NULL;
	for (const GOptionEntry *entry = entries; entry->long_name; entry++)
		if (word[1] == '-' ? strcmp(word + 2, entry->long_name) == 0
				   : word[1] == entry->short_name)
			return entry;
	return NULL;
}

static bool needs_value(const GOptionEntry *entry)
{
	return entry && entry->arg != G_OPTION_ARG_NONE && !(entry->flags & G_OPTION_FLAG_NO_ARG);
}

/* An empty shell variable must not turn the next option into a file's name. */
static gboolean check_value(const GOptionEntry *entries, const char *option, const char *value,
			    GError **error)
{
	if (!g_str_has_prefix(value, "--") && !(find_entry(entries, value) && !value[2]))
		return TRUE;
	return usage_fail(error,
			  "%s has no value: %s follows it.\n"
			  "Give it one, or write %s=%s if that is the value.",
			  option, value, option, value);
}

static GStrv unglue(const GOptionEntry *entries, char **argv, bool stops_at_operand, GError **error)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_strv_builder_add(words, *argv++);
	for (; *argv && strcmp(*argv, "--") != 0 && (**argv == '-' || !stops_at_operand); argv++) {
		g_autofree char *word = g_strdup(*argv);
		/* As in -agF99. */
		for (const GOptionEntry *flag; (flag = find_entry(entries, word)) &&
					       !needs_value(flag) && word[1] != '-' &&
					       g_ascii_isalpha(word[2]);) {
			g_strv_builder_add(words, (char[]){ '-', word[1], '\0' });
			memmove(word + 1, word + 2, strlen(word + 1));
		}
		bool has_value = needs_value(find_entry(entries, word));
		if (has_value && word[1] != '-' && word[2]) {
			g_strv_builder_add(words, (char[]){ '-', word[1], '\0' });
			g_strv_builder_add(words, word + 2 + (word[2] == '='));
			continue;
		}
		g_strv_builder_add(words, word);
		if (!has_value || !argv[1])
			continue;
		if (!check_value(entries, word, *++argv, error))
			return NULL;
		g_strv_builder_add(words, *argv);
	}
	for (; *argv; argv++)
		g_strv_builder_add(words, *argv);
	return g_strv_builder_end(words);
}

GStrv options_parse(GOptionContext *context, const GOptionEntry *entries, char **argv,
		    GError **error)
{
	g_autoptr(GArray) known = g_array_sized_new(TRUE, TRUE, sizeof(GOptionEntry), 1);
	foreign_options_append(known);
	g_option_context_add_main_entries(context, (void *)known->data, NULL);
	for (; entries->long_name; entries++)
		g_array_append_vals(known, entries, 1);
	g_auto(GStrv) words = unglue((void *)known->data, argv,
				     g_option_context_get_strict_posix(context), error);
	if (!words)
		return NULL;
	g_autoptr(GError) failure = NULL;
	if (g_option_context_parse_strv(context, &words, &failure))
		return g_steal_pointer(&words);

	if (strchr(failure->message, '\n')) {
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	const char *cure = g_str_has_prefix(failure->message, UNKNOWN_OPTION)
				   ? foreign_option_cure(failure->message + strlen(UNKNOWN_OPTION))
				   : NULL;
	g_autofree char *help =
		g_strdup_printf("Run `%s --help` for the options.", g_get_prgname());
	failure->message[0] = g_ascii_tolower(failure->message[0]);
	g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "%s.\n%s", failure->message,
		    cure ?: help);
	return NULL;
}

gboolean options_parse_alone(const char *summary, const GOptionEntry *entries, char **argv,
			     GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_option_context_set_summary(context, summary);
	g_option_context_add_main_entries(context, entries, NULL);
	g_auto(GStrv) words = options_parse(context, entries, argv, error);
	if (words && words[1])
		return usage_fail(error, "\"%s\" is no option.\nRun `%s --help` for the options.",
				  words[1], g_get_prgname());
	return words != NULL;
}
