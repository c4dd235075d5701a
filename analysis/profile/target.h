/* What a header's target describes. The stream gives only its text. */
#pragma once

enum target_kind {
	/* With its arguments. All that is not known to be another kind counts as this. */
	TARGET_COMMAND,
	/* Pids or units, perhaps with the names of their processes. */
	TARGET_LIST,
	/* All processes, a cgroup or the like: it tells of no single process. */
	TARGET_SCOPE,
};

/* The target of a filtered copy that may not repeat its recording's. */
#define TARGET_OF_A_PART "part of a recording"
/* That of a query starts with this. */
#define TARGET_OF_HISTORY "the history of "

enum target_kind target_kind_of(const char *target);
