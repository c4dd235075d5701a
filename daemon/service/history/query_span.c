/* A segment's header ties its times to the wall clock, and its shift to the clock as it is now. */
#include "daemon/service/history/query_span.h"

#include "analysis/profile/filter.h"

/* Ending one segment and beginning the next takes less. */
#define SHORTEST_GAP (100 * MILLISECOND)
/* A growing history is never further behind. */
#define LONGEST_UNFLUSHED SECOND

static wall_time on_present_clock(const struct query_span *span, uint64_t time)
{
	const Profd__V1__Header *header = span->header;
	return header->start_unix_time + span->shift + (int64_t)(time - header->start_time);
}

static bool is_of_other_mode(const struct query_span *span)
{
	return span->mode && span->header->settings->mode != span->mode;
}

/* No count of lost samples can stand for a time in which nobody counted. */
static void count_gap(struct query_span *span, wall_time end, uint64_t shortest)
{
	wall_time gap = end - MAX(span->reach, span->query->since_unix_time);
	if (!span->reach || gap < shortest)
		return;
	span->gap_count++;
	span->gap_time += gap;
}

void query_span_enter(struct query_span *span, const struct segment_time *segment, bool has_samples)
{
	span->is_later = segment->start >= span->query->until_unix_time;
	if (!span->is_later)
		count_gap(span, segment->start, SHORTEST_GAP);
	span->shift = segment_time_shift(segment);
	bool has_overlap = span->mode == PROFD__V1__MODE__MODE_WALL && has_samples &&
			   span->reach > segment->start + SHORTEST_GAP;
	span->overlap_end = has_overlap ? CLAMP(MIN(span->reach, segment->start + LONGEST_OVERLAP),
						0, UINT64_MAX)
					: 0;
}

void query_span_count_last_gap(struct query_span *span, uint64_t period)
{
	/* Wall time is counted up to the last tick. */
	uint64_t lag = span->mode == PROFD__V1__MODE__MODE_WALL ? 2 * period : 0;
	count_gap(span, span->query->until_unix_time, LONGEST_UNFLUSHED + lag);
}

bool query_span_reach(struct query_span *span, uint64_t time)
{
	if (span->is_later)
		return false;
	const Profd__V1__Query *query = span->query;
	wall_time start = on_present_clock(span, span->header->start_time);
	wall_time placed = on_present_clock(span, time);
	span->reach = MAX(span->reach, placed);
	if (placed < query->since_unix_time)
		return false;
	if (is_of_other_mode(span)) {
		span->has_other_mode = true;
		return false;
	}
	span->start = MIN(span->start, MAX(MIN(start, placed), query->since_unix_time));
	span->end = MAX(span->end, MIN(placed, query->until_unix_time));
	return placed < query->until_unix_time;
}

/* False for a time that no query holds. */
static bool place(const struct query_span *span, uint64_t *time)
{
	wall_time placed = on_present_clock(span, *time);
	*time = CLAMP(placed, 0, UINT64_MAX);
	return placed >= 0 && !is_of_other_mode(span);
}

bool query_span_place_sample(struct query_span *span, struct stream_sample *sample)
{
	const Profd__V1__Query *query = span->query;
	query_span_reach(span, sample->time);
	uint64_t wait_start = 0;
	if (sample->wait_start)
		wait_start = CLAMP(on_present_clock(span, sample->wait_start), 1, UINT64_MAX);
	if (!place(span, &sample->time) ||
	    !time_window_clip((struct time_window){ span->overlap_end, UINT64_MAX }, sample))
		return false;
	/* It reaches into the overlap, which shows a reader that the wait has gone on. */
	sample->wait_start = wait_start;
	return time_window_clip(
		(struct time_window){ query->since_unix_time, query->until_unix_time }, sample);
}

bool query_span_place_entry(const struct query_span *span, struct wake_entry *entry)
{
	struct time_window window = { MAX(span->query->since_unix_time, span->overlap_end),
				      span->query->until_unix_time };
	return place(span, &entry->sample.time) && time_window_holds_entry(window, entry);
}
