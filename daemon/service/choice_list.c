/* Takes entries as people copy them from systemctl, procfs and ps. */
#include "daemon/service/choice_list.h"

#include <stdbool.h>

#include "base/text/values.h"
#include "daemon/recording/cgroup_names.h"
#include "stacks/target/scope.h"

#define SEPARATORS " \t,;"

/* Kernel threads have slashes in their names, so not every slash makes a path. */
static bool is_path(const char *program)
{
	return program[strspn(program, ".~")] == '/';
}

/* Why @entry would match nothing, or more than was meant, with the cure; or NULL. */
static const char *find_fault(enum choice_kind kind, const char *entry)
{
	const char *bracket = strchr(entry, ']');
	if (*entry == '[' && (!bracket || !bracket[1]))
		return "a list is written without brackets.\nPart the names with spaces or commas.";
	if (strstr(entry, "“") || strstr(entry, "‘"))
		return "only straight quotes enclose a name.\nUse \" in place of the curly ones.";
	if (kind == CHOICE_OF_UNITS && strchr(entry, '/'))
		return "that is no unit's name.\nGive the name alone, or put the path in cgroups.";
	if (kind == CHOICE_OF_CGROUPS && strpbrk(entry, "*?"))
		return "it takes no globs.\nGive the cgroup above them; all below it are watched.";
	if (kind == CHOICE_OF_CGROUPS && *entry != '0' && g_ascii_isdigit(*entry) &&
	    entry[strspn(entry, "0123456789")] == ':')
		return "that is a whole line of /proc/PID/cgroup.\n"
		       "Give the path behind its second colon.";
	if (kind == CHOICE_OF_PROGRAMS && is_path(entry) && strpbrk(strrchr(entry, '/'), "*?["))
		return "a program is known by its name, not by its path.\n"
		       "Give a glob for the names alone.";
	return NULL;
}

static char *complete_entry(enum choice_kind kind, const char *entry)
{
	if (kind == CHOICE_OF_UNITS)
		return unit_name_complete(entry);
	if (kind == CHOICE_OF_CGROUPS)
		return scope_cgroup_path(entry, NULL);
	return is_path(entry) ? g_path_get_basename(entry) : g_strdup(entry);
}

/* Quotes keep a name with spaces together. A backslash is common in a unit's name, and plain. */
gboolean choice_list_add(enum choice_kind kind, const char *name, const char *value, char ***list,
			 GError **error)
{
	/* No unit has a space in its name, so quotes there can only enclose the whole list. */
	const char *separators = kind == CHOICE_OF_UNITS ? SEPARATORS "\"'" : SEPARATORS;
	while (*(value += strspn(value, separators))) {
		bool is_quoted = *value == '"' || *value == '\'';
		const char *end =
			is_quoted ? strchr(value + 1, *value) : value + strcspn(value, separators);
		if (!end)
			return usage_fail(error, "a quote in %s is not closed.\nClose it.", name);
		g_autofree char *entry = g_strndup(value + is_quoted, end - value - is_quoted);
		value = end + is_quoted;
		if (!*entry)
			continue;
		const char *fault = find_fault(kind, entry);
		if (fault)
			return usage_fail(error, "%s cannot hold \"%s\": %s", name, entry, fault);
		guint count = g_strv_length(*list);
		*list = g_renew(char *, *list, count + 2);
		(*list)[count] = complete_entry(kind, entry);
		(*list)[count + 1] = NULL;
	}
	return TRUE;
}

void choice_list_print(char *const *list, FILE *to)
{
	for (; *list; list++)
		fprintf(to, strpbrk(*list, SEPARATORS) ? " \"%s\"" : " %s", *list);
}
