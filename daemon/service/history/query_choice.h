/* Whose samples a query gets: by owner, unit and pid. */
#pragma once

#include "analysis/profile/segment.h"
#include "daemon/control/wire.h"

struct query_choice {
	const Profd__V1__Query *query;
	/* As the label has it; empty for one who may see all. */
	char owner[16];
	/* Globs, each with its ending. */
	GPtrArray *units;
};

/* Borrows @query. @owner is NO_OWNER for one who may see all. */
void query_choice_init(struct query_choice *choice, const Profd__V1__Query *query, uint32_t owner);
void query_choice_clear(struct query_choice *choice);

/* These take the numbers of @segment, which have been checked. */
bool query_choice_admits(const struct query_choice *choice, struct segment *segment,
			 uint32_t thread, uint32_t label_set);
/* Leaves of a waker that is not admitted only what the asker may know. A thread that becomes an
 * outsider keeps its number, from which its pid and name are still to be taken. */
void query_choice_limit_waker(const struct query_choice *choice, struct segment *segment,
			      struct stream_waker *waker);
