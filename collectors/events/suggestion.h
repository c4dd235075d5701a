/* Keeps, of the names that it is shown, the one that is nearest to a mistyped word. */
#pragma once

#include <glib.h>

#include "base/text/typos.h"

typedef struct suggestion {
	char *typed;
	/* NULL while none is near. */
	char *best;
	int typos;
} suggestion;

static inline struct suggestion suggestion_for(const char *typed)
{
	/* Two slips turn any short word into any other. */
	return (struct suggestion){ g_ascii_strdown(typed, -1), NULL,
				    MIN(MAX_TYPOS, (int)strlen(typed) / 2) + 1 };
}

static inline void suggestion_consider(struct suggestion *suggestion, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	while (suggestion->typos > 0 &&
	       is_within_typos(suggestion->typed, lower, suggestion->typos - 1)) {
		suggestion->typos--;
		g_free(suggestion->best);
		suggestion->best = g_strdup(name);
	}
}

/* "Did you mean ...?" with @prefix before the name; or @otherwise. To be freed. */
static inline char *suggestion_cure(const struct suggestion *suggestion, const char *prefix,
				    const char *otherwise)
{
	return suggestion->best ? g_strdup_printf("Did you mean %s%s?", prefix, suggestion->best)
				: g_strdup(otherwise);
}

static inline void suggestion_clear(struct suggestion *suggestion)
{
	g_free(suggestion->typed);
	g_free(suggestion->best);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(suggestion, suggestion_clear)
