/* The words for the stream's enums, as options take them and reports show them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/profd.pb-c.h"

/* A value from a newer writer is counted as unknown. */
#define STATE_UNKNOWN (PROFD__V1__THREAD_STATE__THREAD_STATE_STOPPED + 1)
/* Only readers have this state: see sample_state(). */
#define STATE_GIL (STATE_UNKNOWN + 1)
#define STATE_COUNT (STATE_GIL + 1)
#define TRUNCATION_COUNT (PROFD__V1__TRUNCATION__TRUNCATION_NO_REGISTER + 1)

struct term {
	/* For JSON and options. */
	const char *key;
	/* For people. */
	const char *text;
};

/* The state under which a sample is shown. Waiting for the GIL takes a thread through sleep and the
 * run queue every few milliseconds, and both count as that wait. */
static inline uint32_t sample_state(uint32_t state, uint32_t gil)
{
	if (gil == PROFD__V1__GIL_STATE__GIL_STATE_AWAITED &&
	    (state == PROFD__V1__THREAD_STATE__THREAD_STATE_SLEEPING ||
	     state == PROFD__V1__THREAD_STATE__THREAD_STATE_RUNNABLE))
		return STATE_GIL;
	return state < STATE_UNKNOWN ? state : STATE_UNKNOWN;
}

const char *state_name(uint32_t state);
const char *mode_name(uint32_t mode);
const char *frame_kind_name(uint32_t kind);
struct term truncation_term(uint32_t truncation);
struct term loss_unit_term(uint32_t unit);

enum metric_id {
	METRIC_SAMPLES,
	METRIC_ALLOC_BYTES,
	METRIC_LIVE_BYTES,
	METRIC_LOCK_TIME,
	METRIC_EXCEPTIONS,
	METRIC_BLAME,
	METRIC_COUNT,
};

enum metric_unit { UNIT_TIME, UNIT_BYTES, UNIT_COUNT };

/* What the weights of a profile measure. */
struct metric {
	const char *name;
	enum metric_unit unit;
	/* For people: what the weights add up to, and what is counted beside them. */
	const char *title, *counted;
	/* The --events that it needs; NULL for samples and blame. */
	const char *events;
	/* pprof's names for the count and for the weight. */
	const char *pprof_count, *pprof_weight;
	/* Why a recording that asked for its events may have none. */
	const char *why_none;
};

/* By enum metric_id. Ends with a row that has no name. The first is the default. */
extern const struct metric metrics[];

static inline bool metric_is_samples(const struct metric *metric)
{
	return metric == &metrics[METRIC_SAMPLES];
}
