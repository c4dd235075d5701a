/* Moves the times of one segment after another to the present wall clock, and keeps what they
 * cover of a query's time. */
#pragma once

#include "base/clock.h"
#include "daemon/control/wire.h"
#include "daemon/service/history/segment_times.h"
#include "proto/stream_writer.h"

/* At first all is 0 but @query, and @start, which is UINT64_MAX. */
struct query_span {
	const Profd__V1__Query *query;
	/* That of the query's last segment. Times of another mode do not add up with its own. */
	Profd__V1__Mode mode;
	bool has_other_mode;
	/* What the segments cover of the query's time. */
	uint64_t start, end;
	/* The last time that any segment so far has reached, or 0. */
	wall_time reach;
	/* The times between segments. */
	uint64_t gap_count, gap_time;

	/* The rest is of the segment that is being read. The caller sets and owns the header. */
	Profd__V1__Header *header;
	wall_time shift;
	/* Up to this time an earlier worker has counted the threads' time too. */
	uint64_t overlap_end;
	/* It begins after the query's time, and is read only to learn who ended its waits. */
	bool is_later;
};

/* While one worker relieves another, both write. */
#define LONGEST_OVERLAP (2 * SECOND)

/* Before each segment. @has_samples tells whether an earlier one has given any. */
void query_span_enter(struct query_span *span, const struct segment_time *segment,
		      bool has_samples);
/* After the last segment, if that is of this boot: counts the time since it as a gap, unless a
 * history that samples every @period may be that far behind. */
void query_span_count_last_gap(struct query_span *span, uint64_t period);

/* Notes that the segment has reached @time, and tells whether the query holds that. */
bool query_span_reach(struct query_span *span, uint64_t time);
/* Each moves its argument to the present clock, and tells whether the query holds any of it. A wait
 * is cut down to the query's time. */
bool query_span_place_sample(struct query_span *span, struct stream_sample *sample);
bool query_span_place_entry(const struct query_span *span, struct wake_entry *entry);
