/* The times that each thread spent in spans slower than a threshold. A span's length is known only
 * at its end, long after its samples, so they are found in a reading of their own. */
#pragma once

#include "analysis/profile/segment.h"
#include "proto/stream_reader.h"

struct slow_spans;

/* @name is NULL for spans of any name. */
struct slow_spans *slow_spans_new(const char *name, uint64_t threshold);
void slow_spans_free(struct slow_spans *spans);

/* Replaces what @spans holds with those of a newly opened @reader, which it leaves at its start.
 * Damage ends the search in silence, since the next reading reports it. Raises *@longest to the
 * length of the longest span that has the name. */
gboolean slow_spans_find(struct slow_spans *spans, struct stream_reader *reader, uint64_t *longest,
			 GError **error);

/* Fails, with cause and cure, unless a span of the length @longest is slow. */
gboolean slow_spans_check(const struct slow_spans *spans, uint64_t longest, const char *files,
			  GError **error);

/* The times of the calls below are on the clock of the recording that has @header. In each, @spans
 * may be NULL, which holds all time. */
void slow_spans_set_clock(struct slow_spans *spans, const Profd__V1__Header *header);

/* Whether the segment's @thread was in a slow span at @time, or at either end of one. */
bool slow_spans_hold(const struct slow_spans *spans, const struct segment *segment, uint32_t thread,
		     uint64_t time);

/* Walks the parts of a sample that lie in slow spans, cut by ticks as --from and --to cut it. */
struct slow_parts {
	/* What the last step reached. */
	struct stream_sample part;

	const struct slow_spans *spans;
	const struct stream_sample *whole;
	const struct span_time *next, *end;
};

/* Borrows @sample. */
struct slow_parts slow_parts_of(const struct slow_spans *spans, const struct segment *segment,
				const struct stream_sample *sample);
bool slow_parts_step(struct slow_parts *parts);
