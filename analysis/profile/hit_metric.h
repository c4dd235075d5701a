/* The metrics of kernel events. No table has them: each recording's header names its own. */
#pragma once

#include <glib.h>

#include "analysis/profile/terms.h"

/* Only system calls have more than the first. */
enum hit_measure { HIT_COUNT, HIT_TIME, HIT_BYTES, HIT_MEASURES };

#define HIT_KIND(name) PROFD__V1__KERNEL_EVENT_KIND__KERNEL_EVENT_KIND_##name
/* The frame of what the kernel has counted and no hit stands for. */
#define NO_STACK_NAME "[no stack]"

typedef struct hit_metric {
	/* Its name is the event's, with ":time" or ":bytes" for those measures. */
	struct metric metric;
	/* Printable, as all its texts are. */
	char *event;
	enum hit_measure measure;
	uint32_t kind;

	/* The rest tells how a profile's total came about. This is the sum of its hits' own
	 * weights, before they were fitted to the kernel's count. */
	uint64_t weights;
	uint64_t without_stack;
	/* As in a KernelCount. */
	uint64_t time_enabled, time_running, cost;
	/* Whether a hit stands for several; and whether the kernel's count was used. */
	bool is_sampled, is_counted;
} hit_metric;

struct hit_metric *hit_metric_new(const char *event, enum hit_measure measure);
/* From the value of --metric, which may name anything. */
struct hit_metric *hit_metric_parse(const char *name);
void hit_metric_free(struct hit_metric *metric);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hit_metric, hit_metric_free)

/* Takes the name, kind and unit of @source, as far as they are those of @metric. */
void hit_metric_adopt(struct hit_metric *metric, const Profd__V1__KernelEvent *source);

/* Which hits of a recording belong to a metric. */
struct hit_choice {
	/* The number of the kernel event; 0 if the recording has none for it. */
	uint32_t source;
	/* Where only some calls of a glob are meant, a glob for them; else NULL. Borrowed. */
	const char *calls;
};

struct hit_choice hit_metric_choose(const struct hit_metric *metric,
				    const Profd__V1__Settings *settings);
/* Whether an event of the name @source has its hits. */
bool hit_metric_is_of(const struct hit_metric *metric, const char *source);
bool hit_choice_has_call(struct hit_choice choice, const char *call);

/* The one of the three that @metric measures. */
static inline uint64_t hit_metric_pick(const struct hit_metric *metric, uint64_t count,
				       uint64_t duration, uint64_t bytes)
{
	return metric->measure == HIT_TIME    ? duration
	       : metric->measure == HIT_BYTES ? bytes
					      : count;
}

static inline bool hit_metric_is_multiplexed(const struct hit_metric *metric)
{
	return metric->time_running < metric->time_enabled;
}
