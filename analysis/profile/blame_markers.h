/* In a stack of the metric blame, a marker frame stands between a wait and what it waited for. */
#pragma once

#include "analysis/profile/profile.h"

/* The path of the markers' mapping. */
#define BLAME_MAPPING "[blame]"
/* The name of a marker with a known waker is this, the waker, and a closing bracket. */
#define BLAME_PREFIX "[waits for "

#define WAKER(kind) PROFD__V1__WAKER_KIND__WAKER_KIND_##kind
/* Only readers have these kinds: the wait outlasted the recording; and a waker was runnable. */
#define WAKER_NONE_YET (WAKER(INTERRUPT) + 1)
#define WAKER_CPU (WAKER_NONE_YET + 1)
/* A marker's offset is a multiple of this, plus its kind. Its high bits are a tid or a pid. */
#define WAKER_KIND_LIMIT 16
#define WAKER_TID_SHIFT 31
/* The most markers in a stack. */
#define LONGEST_CHAIN 8

static inline bool is_blame_marker(const struct profile *profile, const struct profile_frame *frame)
{
	return g_str_equal(profile_string(profile, profile_mapping(profile, frame->mapping)->path),
			   BLAME_MAPPING);
}
