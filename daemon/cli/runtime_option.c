/* Turns a list of names into a set of runtimes, and lets each prepare the command. */
#include "daemon/cli/runtime_option.h"

#include "base/text/messages.h"
#include "base/text/values.h"

static gboolean parse(const char *typed, runtime_set recognised, runtime_set *set, GError **error)
{
	g_autoptr(GArray) choices = g_array_new(TRUE, TRUE, sizeof(struct choice));
	g_array_append_val(choices, ((struct choice){ "auto", (int)recognised }));
	g_array_append_val(choices, ((struct choice){ "none", 0 }));
	for (int i = 0; runtimes[i]; i++)
		g_array_append_val(choices, ((struct choice){ runtimes[i]->name, 1 << i }));

	g_auto(GStrv) names = g_strsplit(typed, ",", -1);
	*set = 0;
	for (char **name = names; *name; name++) {
		int value;
		if (!value_parse_choice("--runtime", *name, (void *)choices->data, &value, error))
			return FALSE;
		*set |= (runtime_set)value;
	}
	return TRUE;
}

gboolean runtime_option_apply(const char *typed, struct launch *launch, runtime_set *prepared,
			      GError **error)
{
	if (!parse(typed ?: "auto", runtimes_of_command(launch->words), prepared, error))
		return FALSE;
	for (int i = 0; runtimes[i]; i++) {
		bool is_wanted = *prepared >> i & 1 && runtimes[i]->prepare;
		g_autofree char *said = is_wanted ? runtimes[i]->prepare(launch) : NULL;
		if (said)
			message_print("%s (--runtime none turns this off).", said);
	}
	return TRUE;
}

bool runtime_option_is_none(const char *typed)
{
	static const struct choice none[] = { { "none", 0 }, { 0 } };
	return typed && value_parse_choice("--runtime", typed, none, &(int){ 0 }, NULL);
}
