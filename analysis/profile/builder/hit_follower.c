/* An event's parts follow each other in the order of their measures. */
#include "analysis/profile/builder/hit_follower.h"

#include "analysis/profile/builder/hit_fitting.h"
#include "proto/hit_batch.h"
#include "proto/stream_format.h"

#define TOO_MANY "it passes the limit of 64 kernel events"
#define TOO_LARGE "its hits add up to more than the limit of 2^63"

struct hit_follower {
	const struct event_scene *scene;
	/* Of struct hit_sums, for the recording that is being read. */
	GPtrArray *sums;
	size_t event_count;
	uint64_t start_time, lost_before;
};

struct hit_follower *hit_follower_new(const struct event_scene *scene)
{
	struct hit_follower *follower = g_new0(struct hit_follower, 1);
	follower->scene = scene;
	follower->sums = g_ptr_array_new_with_free_func((GDestroyNotify)hit_sums_free);
	return follower;
}

void hit_follower_free(struct hit_follower *follower)
{
	g_ptr_array_unref(follower->sums);
	g_free(follower);
}

static bool has_part(const struct profile *profile, const char *event)
{
	for (size_t i = METRIC_COUNT; i < profile->part_count; i++)
		if (g_str_equal(profile_part(profile, i)->hits->event, event))
			return true;
	return false;
}

/* Those of @event, whose hits are among those of @source. False where there is no room. */
static bool add_parts(struct profile *profile, const char *event,
		      const Profd__V1__KernelEvent *source)
{
	g_autoptr(hit_metric) first = hit_metric_new(event, HIT_COUNT);
	if (has_part(profile, first->event))
		return true;
	if (profile->part_count + HIT_MEASURES > PROFILE_MAX_PARTS)
		return false;
	const struct hit_metric *own = profile->hits;
	bool is_own = own && g_str_equal(own->event, first->event);
	bool has_all = source->kind == HIT_KIND(SYSCALL) || (is_own && own->measure != HIT_COUNT);
	for (enum hit_measure measure = 0; measure < (has_all ? HIT_MEASURES : 1); measure++) {
		struct profile *part = NULL;
		if (!is_own || own->measure != measure) {
			part = profile_new();
			profile_set_hit_metric(part, hit_metric_new(event, measure));
			hit_metric_adopt(part->hits, source);
		}
		profile->parts[profile->part_count++] = part;
	}
	return true;
}

const char *hit_follower_add_parts(struct hit_follower *follower,
				   const Profd__V1__Settings *settings)
{
	struct profile *profile = follower->scene->profile;
	if (settings->n_kernel_events > STREAM_MAX_KERNEL_EVENTS)
		return TOO_MANY;
	if (settings->n_kernel_events && settings->mode == PROFD__V1__MODE__MODE_NONE &&
	    !profile->recording_count && metric_is_samples(profile->metric) &&
	    !follower->scene->filter->has_chosen_metric)
		profile_set_hit_metric(profile,
				       hit_metric_new(settings->kernel_events[0]->name, HIT_COUNT));

	uint32_t own = profile->hits ? hit_metric_choose(profile->hits, settings).source : 0;
	if (own && !profile->asking_count) {
		hit_metric_adopt(profile->hits, settings->kernel_events[own - 1]);
		if (!add_parts(profile, profile->hits->event, settings->kernel_events[own - 1]))
			return TOO_MANY;
	}
	for (size_t i = 0; i < settings->n_kernel_events; i++)
		if (!add_parts(profile, settings->kernel_events[i]->name,
			       settings->kernel_events[i]))
			return TOO_MANY;
	return NULL;
}

static uint64_t lost_hits(const struct hit_follower *follower)
{
	return profile_lost(follower->scene->profile, PROFD__V1__LOSS_UNIT__LOSS_UNIT_KERNEL_HITS);
}

void hit_follower_begin(struct hit_follower *follower, const Profd__V1__Settings *settings,
			uint64_t start_time)
{
	const struct profile *profile = follower->scene->profile;
	follower->event_count = settings->n_kernel_events;
	follower->start_time = start_time;
	follower->lost_before = lost_hits(follower);
	for (size_t i = METRIC_COUNT; i < profile->part_count; i++) {
		struct profile *part = profile_part(profile, i);
		struct hit_choice choice = hit_metric_choose(part->hits, settings);
		if (!choice.source)
			continue;
		part->asking_count++;
		g_ptr_array_add(follower->sums, hit_sums_new(follower->scene, part, choice));
	}
}

static bool add_to(struct hit_sums *sums, const Profd__V1__HitBatch *batch, bool is_whole)
{
	struct sample_cursor cursor;
	hit_cursor_start(&cursor, batch);
	while (sample_cursor_step(&cursor))
		if (cursor.sample.kernel_event == sums->choice.source &&
		    !hit_sums_add_hit(sums, &cursor.sample))
			return false;
	struct time_window window = sums->scene->window;
	bool is_timely = batch->start_time >= window.start && batch->end_time <= window.end;
	for (size_t i = 0; is_whole && i < batch->n_counts; i++)
		if (batch->counts[i]->kernel_event == sums->choice.source &&
		    !hit_sums_add_count(sums, batch->counts[i], is_timely))
			return false;
	if (batch->end_time)
		hit_sums_end_reading(sums, batch, is_whole);
	return true;
}

const char *hit_follower_add(struct hit_follower *follower, const Profd__V1__HitBatch *batch)
{
	const struct event_scene *scene = follower->scene;
	const char *fault = segment_check_hits(scene->segment, batch, follower->event_count);
	if (fault)
		return fault;
	scene->profile->recorded_hits += hit_batch_length(batch);
	bool is_whole = batch->end_time && batch->start_time >= follower->start_time;
	for (guint i = 0; i < follower->sums->len; i++)
		if (!add_to(follower->sums->pdata[i], batch, is_whole))
			return TOO_LARGE;
	return NULL;
}

void hit_follower_settle(struct hit_follower *follower)
{
	for (guint i = 0; i < follower->sums->len; i++)
		hit_sums_settle(follower->sums->pdata[i]);
}

void hit_follower_finish(struct hit_follower *follower)
{
	for (guint i = 0; i < follower->sums->len; i++)
		hit_sums_fit(follower->sums->pdata[i], lost_hits(follower) > follower->lost_before);
	g_ptr_array_set_size(follower->sums, 0);
}
