/* Has a log only while there is something to log. */
#include "analysis/profile/builder/blame_follower.h"

#include "analysis/profile/blame/chains.h"

/* The log grows with a recording's length. Past these sizes, one that was not asked for by
 * --metric is dropped: in a recording's closing summary, and anywhere else. */
#define LARGEST_BRIEF_LOG ((size_t)2 << 20)
#define LARGEST_UNASKED_LOG ((size_t)128 << 20)

struct blame_follower {
	const struct event_scene *scene;
	bool may_have_wakes;
	/* NULL before the first packet of wakes. */
	struct wait_log *log;
};

struct blame_follower *blame_follower_new(const struct event_scene *scene)
{
	struct blame_follower *follower = g_new0(struct blame_follower, 1);
	follower->scene = scene;
	return follower;
}

void blame_follower_free(struct blame_follower *follower)
{
	g_clear_pointer(&follower->log, wait_log_free);
	g_free(follower);
}

static bool is_chosen(const struct filter *filter)
{
	return filter->metric == &metrics[METRIC_BLAME];
}

/* A page has it as a further metric; but not the page of a part, since wakers lie outside that. */
static bool is_wanted(const struct filter *filter)
{
	bool is_page = filter->frames.keeps_other_views;
	bool has_all_threads = filter_takes_whole_processes(filter) && !filter->pids->len &&
			       !filter->programs->len;
	return is_chosen(filter) || filter->adds_blame || (is_page && has_all_threads);
}

void blame_follower_begin(struct blame_follower *follower, const Profd__V1__Settings *settings)
{
	follower->may_have_wakes =
		settings->mode == PROFD__V1__MODE__MODE_WALL && is_wanted(follower->scene->filter);
	blame_follower_restart(follower);
}

void blame_follower_end_segment(struct blame_follower *follower)
{
	if (follower->log)
		wait_log_end_segment(follower->log);
}

void blame_follower_restart(struct blame_follower *follower)
{
	if (follower->may_have_wakes)
		segment_keep_arguments(follower->scene->segment);
	if (follower->log)
		wait_log_start_segment(follower->log, follower->scene->segment);
}

void blame_follower_finish(struct blame_follower *follower)
{
	follower->may_have_wakes = false;
	if (!follower->log)
		return;
	wait_log_end_segment(follower->log);
	chains_add(follower->log, follower->scene);
	g_clear_pointer(&follower->log, wait_log_free);
}

static bool sample_is_threads_wait(const struct segment *segment,
				   const struct stream_sample *sample)
{
	uint32_t state = sample_state(sample->state, sample->gil);
	return state >= PROFD__V1__THREAD_STATE__THREAD_STATE_SLEEPING && state != STATE_UNKNOWN &&
	       !SEGMENT_ENTRY(segment, thread, sample->thread)->holds_tasks;
}

const char *blame_follower_see(struct blame_follower *follower, const struct stream_sample *sample)
{
	if (!follower->log || !sample_is_threads_wait(follower->scene->segment, sample))
		return NULL;
	struct stream_sample part = *sample;
	if (time_window_clip(follower->scene->window, &part))
		wait_log_see(follower->log, &part);
	return profile_record(profile_part(follower->scene->profile, METRIC_BLAME),
			      (struct amount){ sample->count, sample->weight })
		       ? NULL
		       : "its waits add up to more than the limit of 292 years";
}

void blame_follower_count(struct blame_follower *follower, const struct stream_sample *sample)
{
	if (follower->log && sample_is_threads_wait(follower->scene->segment, sample))
		wait_log_count(follower->log, sample);
}

static void start_log(struct blame_follower *follower)
{
	const struct event_scene *scene = follower->scene;
	profile_part(scene->profile, METRIC_BLAME)->asking_count++;
	follower->log = wait_log_new(scene->segment->kernel_release);
	wait_log_start_segment(follower->log, scene->segment);
}

const char *blame_follower_add(struct blame_follower *follower, const Profd__V1__Packet *packet)
{
	if (packet->kind_case != PROFD__V1__PACKET__KIND_WAKES) {
		if (follower->log)
			wait_log_follow(follower->log, packet);
		return NULL;
	}
	const char *fault = segment_check_wakes(follower->scene->segment, packet->wakes);
	if (fault || !follower->may_have_wakes)
		return fault;
	if (!follower->log)
		start_log(follower);
	const struct event_scene *scene = follower->scene;
	wait_log_add_wakes(follower->log, packet->wakes, scene->window);
	size_t limit = scene->detail == PROFILE_BRIEF ? LARGEST_BRIEF_LOG : LARGEST_UNASKED_LOG;
	if (!is_chosen(scene->filter) && wait_log_size(follower->log) > limit) {
		g_clear_pointer(&follower->log, wait_log_free);
		follower->may_have_wakes = false;
	}
	return NULL;
}
