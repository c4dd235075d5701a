/* Sums a profile by process, and tells processes of one program apart. */
#pragma once

#include "analysis/profile/splits.h"

struct process_rank {
	const struct profile_thread *thread;
	struct amount amount;
	struct split split;
};

uint32_t count_processes(const struct profile *profile);

/* Of struct process_rank, the greatest weight first. A process goes by its last program. */
GArray *rank_processes(const struct profile *profile);

/* For each of the first @count of @ranking, the words of its command that not all those of its
 * program have: the file, say, among a compiler's flags. Options and folders are left out. The
 * whole command where that leaves nothing. */
char **telling_words(const struct profile *profile, const GArray *ranking, guint count);
