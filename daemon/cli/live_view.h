/* Runs `profd top`: on a terminal as a table that moves, and elsewhere as plain snapshots. */
#pragma once

#include "daemon/cli/recording_request.h"

struct live_options {
	/* In nanoseconds: between updates, and how far back each looks. */
	uint64_t interval, window;
	/* The rows of a snapshot. */
	guint limit;
	bool by_total;
	/* NULL unless --hide is given. */
	struct hidden_names *hidden;
	/* The kernel event to show, as --metric names it; NULL for the timer's samples. */
	const char *metric;
};

/* Until the user, the duration or the targets' exit ends it. Changes @request's mode at the user's
 * wish. Returns profd's exit status. */
int live_view_run(struct recording_request *request, const struct live_options *options);
