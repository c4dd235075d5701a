/* Carries a segment's samples into a profile, with the names that their frames have now. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/profile/segment.h"

enum profile_detail {
	PROFILE_WHOLE,
	/* Whole, and with sample times, which takes 24 bytes for each sample. */
	PROFILE_TIMED,
	/* For a closing summary, in memory that grows only with the code that ran: no threads,
	 * labels or rare functions, and of a running thread's stack only the innermost frame. The
	 * totals are true. */
	PROFILE_BRIEF,
};

struct filter;
typedef struct merger merger;

/* @segment must not change while the merger lives. @filter, which may be NULL, only chooses the
 * peers of waits that an export may name. */
struct merger *merger_new(struct profile *profile, const struct segment *segment,
			  enum profile_detail detail, struct frame_choice frames,
			  const struct filter *filter);
/* Adds @amount for the stack, thread, labels, states and system call of @sample. Returns the
 * row. */
uint32_t merger_add(struct merger *merger, const struct stream_sample *sample,
		    struct amount amount);
/* Counts the named and truncated among all that was added, and frees @merger. */
void merger_finish(struct merger *merger);
