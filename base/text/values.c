/* Choices, numbers, pids and folders. */
#include "base/text/values.h"

#include <string.h>

#include "base/text/duration.h"
#include "base/text/figures.h"

gboolean value_parse_choice(const char *option, const char *text, const struct choice *choices,
			    int *value, GError **error)
{
	g_autofree char *word = g_strstrip(g_strdup(text ?: choices->name));
	g_autoptr(GString) names = g_string_new(NULL);
	for (const struct choice *choice = choices; choice->name; choice++) {
		if (g_ascii_strcasecmp(word, choice->name) == 0) {
			*value = choice->value;
			return TRUE;
		}
		const char *separator = choice == choices ? "" : choice[1].name ? ", " : " or ";
		g_string_append_printf(names, "%s%s", separator, choice->name);
	}
	return usage_fail(error, "%s cannot be \"%s\".\nChoose %s.", option, text, names->str);
}

gboolean value_parse_number(const char *option, const char *text, const char *unit, uint32_t most,
			    uint32_t *number, GError **error)
{
	g_autofree char *word = g_strstrip(g_strdup(text));
	char *rest = word + strspn(word, "0123456789");
	if (unit && g_ascii_strcasecmp(rest + strspn(rest, " "), unit) == 0)
		*rest = '\0';
	guint64 value;
	if (!g_ascii_string_to_unsigned(word, 10, 1, most, &value, NULL))
		return usage_fail(error, "%s cannot be \"%s\".\nGive a whole number from 1 to %u.",
				  option, text, most);
	*number = value;
	return TRUE;
}

gboolean value_parse_limit(const char *text, guint *limit, GError **error)
{
	g_autofree char *word = g_strstrip(g_strdup(text));
	guint64 number = 0;
	if (g_ascii_strcasecmp(word, "all") != 0 &&
	    !g_ascii_string_to_unsigned(word, 10, 0, G_MAXUINT, &number, NULL))
		return usage_fail(
			error, "--limit cannot be \"%s\".\nGive a number of rows, or all.", text);
	*limit = number ?: G_MAXUINT;
	return TRUE;
}

gboolean value_parse_either(const char *option, const char *text, const char *first,
			    const char *second, bool *is_second, GError **error)
{
	const struct choice choices[] = { { first, false }, { second, true }, { 0 } };
	int value;
	if (!value_parse_choice(option, text, choices, &value, error))
		return FALSE;
	*is_second = value;
	return TRUE;
}

gboolean value_parse_time(const char *option, const char *text, uint64_t *nanoseconds,
			  GError **error)
{
	if (duration_parse(text, nanoseconds, error))
		return TRUE;
	g_prefix_error(error, "%s: ", option);
	return FALSE;
}

static gboolean add_pid(GArray *pids, const char *text, GError **error)
{
	guint64 number;
	if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT, &number, NULL))
		return usage_fail(
			error,
			"\"%s\" is not a pid.\nGive a number, as `pgrep NAME` prints it, or "
			"start a program with `profd record -- COMMAND`.",
			text);
	pid_t pid = (pid_t)number;
	for (guint i = 0; i < pids->len; i++)
		if (g_array_index(pids, pid_t, i) == pid)
			return TRUE;
	g_array_append_val(pids, pid);
	return TRUE;
}

gboolean value_parse_size(const char *option, const char *text, uint64_t most, uint64_t *size,
			  GError **error)
{
	static const char prefixes[] = "kmgt";
	g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
	char *unit;
	double bytes = g_ascii_strtod(lower, &unit);
	unit += strspn(unit, " ");
	const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;
	if (prefix) {
		bytes *= (double)(UINT64_C(1024) << 10 * (prefix - prefixes));
		unit += unit[1] == 'i' ? 2 : 1;
	}
	if (!(bytes >= 1 && bytes <= (double)most) || !g_str_equal(unit + (*unit == 'b'), ""))
		return usage_fail(error,
				  "%s cannot be \"%s\".\nGive a size from 1 to %s, as in 4096, 64K "
				  "or 2M.",
				  option, text, figure_size(most).text);
	*size = (uint64_t)bytes;
	return TRUE;
}

GArray *value_parse_pids(char **words, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	for (char **word = words; *word; word++) {
		g_auto(GStrv) parts = g_strsplit_set(*word, LIST_SEPARATORS, -1);
		for (char **part = parts; *part; part++)
			if (**part && !add_pid(pids, *part, error))
				return NULL;
	}
	return g_steal_pointer(&pids);
}

void value_add_names(GPtrArray *names, const char *list)
{
	g_auto(GStrv) parts = g_strsplit_set(list, LIST_SEPARATORS, -1);
	for (char **part = parts; *part; part++)
		if (**part)
			g_ptr_array_add(names, g_utf8_make_valid(*part, -1));
}

gboolean value_check_folders(const char *option, char **folders, GError **error)
{
	for (char **folder = folders; folder && *folder; folder++)
		if (!g_file_test(*folder, G_FILE_TEST_IS_DIR))
			return usage_fail(error,
					  "%s cannot be \"%s\": there is no such folder.\n"
					  "Give the folder that holds the files.",
					  option, *folder);
	return TRUE;
}
