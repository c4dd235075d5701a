/* Exports to the profd format: the same packets, or the part that a filter keeps. */
#pragma once

#include "analysis/output/encoder.h"
#include "analysis/profile/builder/builder.h"

enum copy_purpose {
	/* Nothing stays of what the filter leaves out. */
	COPY_USERS_CHOICE,
	/* For the flight recorder: the target and all notes stay too. */
	COPY_LAST_SECONDS,
};

/* Copies all that @reader has, checking it as a report would. @profile gets the totals. */
gboolean stream_copy(struct stream_reader *reader, const struct filter *filter,
		     enum copy_purpose purpose, struct profile *profile, struct encoder *encoder,
		     GError **error);
