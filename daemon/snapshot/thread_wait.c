/* Polls on a timer, and stands in for the snapshot's sink while a collector runs. */
#include "daemon/snapshot/thread_wait.h"

#include "base/clock.h"

#define POLL_INTERVAL_MS 10

static gboolean is_done_with(void *tid, void *unused, void *data)
{
	const struct thread_wait *wait = data;
	return wait->is_done_with(wait->snapshot, GPOINTER_TO_INT(tid));
}

static gboolean on_poll(void *data)
{
	struct thread_wait *wait = data;
	struct capture *capture = wait->snapshot->capture;
	capture_drain(capture);
	if (capture->accounting)
		capture_settle(capture);
	g_hash_table_foreach_remove(wait->awaited, is_done_with, wait);
	return G_SOURCE_CONTINUE;
}

void thread_wait_run(struct thread_wait *wait)
{
	guint polls = g_timeout_add(POLL_INTERVAL_MS, on_poll, wait);
	for (uint64_t deadline = clock_now() + wait->patience;
	     g_hash_table_size(wait->awaited) && clock_now() < deadline;)
		g_main_context_iteration(NULL, TRUE);
	g_source_remove(polls);
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct thread_wait *wait = (struct thread_wait *)sink;
	pid_t tid = sample->thread->tid;
	if (sample->thread->process != wait->snapshot->process ||
	    !g_hash_table_contains(wait->awaited, GINT_TO_POINTER(tid)) ||
	    (wait->needs_user_frames && !(sample->stack && sample->stack->depth)))
		return;
	struct snapshot_thread *thread = snapshot_thread(wait->snapshot, tid);
	snapshot_take_sample(wait->snapshot, thread, sample);
	if (thread->frames->len || !wait->needs_user_frames)
		g_hash_table_remove(wait->awaited, GINT_TO_POINTER(tid));
}

/* The next sample serves as well as one that was lost. */
static void ignore_loss(struct sink *sink, enum loss_unit unit, const char *cause, uint64_t count)
{
}

static void pass_note_on(struct sink *sink, const char *text)
{
	struct sink *own = &((struct thread_wait *)sink)->snapshot->sink;
	own->take_note(own, text);
}

void thread_wait_sample(struct thread_wait *wait, struct collector *collector)
{
	struct capture *capture = wait->snapshot->capture;
	wait->sink = (struct sink){ .take_sample = take_sample,
				    .count_loss = ignore_loss,
				    .take_note = pass_note_on };
	capture->sink = &wait->sink;
	capture_start(capture, clock_now());
	collector->type->start(collector, capture);
	thread_wait_run(wait);
	collector->type->stop(collector);
	capture->sink = &wait->snapshot->sink;
}
