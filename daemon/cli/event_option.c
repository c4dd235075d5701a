/* A word that is neither's gets a suggestion from both. */
#include "daemon/cli/event_option.h"

#include "base/text/values.h"
#include "collectors/agent/selection.h"
#include "collectors/events/counters.h"
#include "collectors/events/suggestion.h"
#include "collectors/wall/system_calls.h"

static char *suggest(const char *word, const struct catalogue *catalogue)
{
	g_auto(suggestion) near = suggestion_for(word);
	for (int number = 0; number < SYSTEM_CALL_LIMIT; number++)
		if (g_str_equal(near.typed, system_call_name(number)))
			return g_strconcat("syscall:", near.typed, NULL);
	if (g_str_equal(near.typed, "syscall") || g_str_equal(near.typed, "syscalls"))
		return g_strdup("'syscall:*'");
	for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++) {
		if (catalogue->types[id]) {
			suggestion_consider(&near, catalogue->types[id]->group);
			suggestion_consider(&near, catalogue->types[id]->name);
		}
	}
	g_autoptr(GPtrArray) counters = counter_names(true);
	for (guint i = 0; i < counters->len; i++)
		suggestion_consider(&near, counters->pdata[i]);
	return g_strdup(near.best);
}

static gboolean check_agent_words(const char *list, GError **error)
{
	g_autoptr(catalogue) catalogue = catalogue_new_own();
	g_auto(GStrv) words = g_strsplit(list, ",", -1);
	for (char **word = words; *word; word++) {
		g_autoptr(GError) failure = NULL;
		if (selection_check(*word, catalogue, &failure))
			continue;
		g_autofree char *meant = suggest(*word, catalogue);
		int cause = (int)strcspn(failure->message, "\n");
		return meant ? usage_fail(error, "%.*s\nDid you mean %s?", cause, failure->message,
					  meant)
			     : usage_fail(error,
					  "%s\n`profd events` lists the kernel's events too.",
					  failure->message);
	}
	return TRUE;
}

gboolean event_option_parse(char **values, struct kernel_events **kernel, char **list,
			    GError **error)
{
	if (!values)
		return TRUE;
	g_autofree char *joined = g_strjoinv(",", values);
	g_autoptr(kernel_events) events = kernel_events_parse(joined, list, error);
	if (!events || (*list && !check_agent_words(*list, error))) {
		g_prefix_error(error, "--events: ");
		return FALSE;
	}
	if (events->count)
		*kernel = g_steal_pointer(&events);
	else if (!*list)
		*list = g_strdup("none");
	return TRUE;
}
