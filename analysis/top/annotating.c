/* Questions go to the thread through a queue, and come back through the main loop. */
#include "analysis/top/annotating.h"

#include "analysis/top/listing.h"
#include "base/quiet_thread.h"

/* Shared by its owner, its thread and the questions, and freed by the last of them. */
struct annotating {
	/* The thread's, once that has started. */
	struct code_finder *finder;
	GAsyncQueue *questions;
	bool has_thread;
	/* NULL once the owner has gone. */
	listing_receiver *receive;
	void *data;
};

struct question {
	struct annotating *annotating;
	/* NULL in the one that ends the thread. */
	struct profile *profile;
	char *key;
	GArray *rows;
};

static void clear_annotating(void *data)
{
	g_async_queue_unref(((struct annotating *)data)->questions);
}

static void free_question(void *data)
{
	struct question *question = data;
	g_atomic_rc_box_release_full(question->annotating, clear_annotating);
	g_clear_pointer(&question->profile, profile_free);
	g_clear_pointer(&question->rows, g_array_unref);
	g_free(question->key);
	g_free(question);
}

static gboolean deliver(void *data)
{
	struct question *question = data;
	const struct annotating *annotating = question->annotating;
	if (annotating->receive)
		annotating->receive(annotating->data, question->key,
				    g_steal_pointer(&question->rows));
	return G_SOURCE_REMOVE;
}

static void *run(void *data)
{
	struct annotating *annotating = data;
	struct question *question;
	while ((question = g_async_queue_pop(annotating->questions))->profile) {
		question->rows =
			list_annotation(question->profile, question->key, annotating->finder);
		g_idle_add_full(G_PRIORITY_DEFAULT, deliver, question, free_question);
	}
	code_finder_free(annotating->finder);
	free_question(question);
	return NULL;
}

struct annotating *annotating_new(struct code_finder *finder, listing_receiver *receive, void *data)
{
	struct annotating *annotating = g_atomic_rc_box_new(struct annotating);
	*annotating = (struct annotating){ finder, g_async_queue_new(), false, receive, data };
	return annotating;
}

void annotating_ask(struct annotating *annotating, struct profile *profile, const char *key)
{
	struct question *question = g_async_queue_try_pop(annotating->questions);
	g_clear_pointer(&question, free_question);
	question = g_new(struct question, 1);
	*question = (struct question){ g_atomic_rc_box_acquire(annotating), profile, g_strdup(key),
				       NULL };
	g_async_queue_push(annotating->questions, question);
	if (!annotating->has_thread)
		pthread_detach(quiet_thread_start("profd-annotate", run, annotating));
	annotating->has_thread = true;
}

void annotating_free(struct annotating *annotating)
{
	annotating->receive = NULL;
	if (annotating->has_thread)
		annotating_ask(annotating, NULL, NULL);
	else
		code_finder_free(annotating->finder);
	g_atomic_rc_box_release_full(annotating, clear_annotating);
}
