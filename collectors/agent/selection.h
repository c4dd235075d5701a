/* Which events a recording asks for. */
#pragma once

#include "collectors/agent/catalogue.h"

/* What a program marks by hand. */
#define DEFAULT_EVENTS "spans,labels,counters"

/* A bit for each event id. */
struct event_set {
	uint8_t bits[ABI_EVENT_LIMIT / 8];
};

static inline bool event_set_has(const struct event_set *set, unsigned id)
{
	return set->bits[id / 8] >> id % 8 & 1;
}

static inline void event_set_add(struct event_set *set, unsigned id)
{
	set->bits[id / 8] |= 1 << id % 8;
}

/* Fails with a G_OPTION_ERROR where a word of @list matches no event of @catalogue. */
gboolean selection_check(const char *list, const struct catalogue *catalogue, GError **error);

/* The events that @list names: event names, groups, globs over both, `all` and `none`, with commas
 * or spaces between them, in any case. With them come the events that give them meaning. */
struct event_set selection_resolve(const char *list, const struct catalogue *catalogue);

/* The groups of @set's events, up to a NULL. The array is the caller's, the names @catalogue's. */
const char **selection_groups(const struct event_set *set, const struct catalogue *catalogue);

/* Adds what samples need whether or not it is written: labels, spans, and code with its names. */
struct event_set selection_with_state(struct event_set selected);

/* Whether @set holds events that the preload library raises. */
bool selection_needs_preload(const struct event_set *set);

/* The same for the profiler library that a runtime loads, as .NET does. */
bool selection_needs_profiler(const struct event_set *set);
