/* Waits for names on the main loop, and writes on a thread of its own. */
#include "daemon/recording/window_saver.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/quiet_thread.h"

#define POLL_MS 2
#define NAMING_PATIENCE (WINDOW_SLACK - 500 * MILLISECOND)

struct window_saver {
	struct recording *recording;
	const struct window *window;
	char *path;
	const struct format *format;
	saved_handler *handler;
	void *data;
	uint64_t end;
	guint timer;

	/* From the cut on, the thread's until it has finished. */
	struct window_cut *cut;
	GError *error;
	pthread_t thread;
	atomic_bool has_finished;
};

static void *write_cut(void *data)
{
	struct window_saver *saver = data;
	g_autoptr(destination) destination =
		format_open(saver->format, saver->path, DESTINATION_PRIVATE, &saver->error);
	if (destination) {
		destination_keep_all_earlier(destination);
		g_autoptr(encoder) encoder = format_new_encoder(saver->format, destination);
		g_autoptr(profile) profile = profile_new();
		window_cut_write(saver->cut, saver->format, encoder, profile, &saver->error);
	}
	saver->has_finished = true;
	return NULL;
}

static void start_writing(struct window_saver *saver)
{
	recording_flush(saver->recording);
	saver->cut = window_cut_new(saver->window, saver->end);
	saver->thread = quiet_thread_start("profd-window", write_cut, saver);
}

static void finish(struct window_saver *saver)
{
	g_clear_handle_id(&saver->timer, g_source_remove);
	pthread_join(saver->thread, NULL);
	g_clear_pointer(&saver->cut, window_cut_free);
	saver->handler(saver->data, saver->error);
}

static gboolean on_timer(void *data)
{
	struct window_saver *saver = data;
	if (saver->has_finished)
		finish(saver);
	else if (!saver->cut && (recording_wait_for_names(saver->recording, 0) ||
				 clock_now() > saver->end + NAMING_PATIENCE))
		start_writing(saver);
	return G_SOURCE_CONTINUE;
}

struct window_saver *window_saver_new(struct recording *recording, const struct window *window,
				      const char *path, const struct format *format,
				      saved_handler *handler, void *data)
{
	struct window_saver *saver = g_new(struct window_saver, 1);
	*saver = (struct window_saver){
		.recording = recording,
		.window = window,
		.path = g_strdup(path),
		.format = format,
		.handler = handler,
		.data = data,
		.end = clock_now(),
		.timer = g_timeout_add(POLL_MS, on_timer, saver),
	};
	recording_flush(recording);
	return saver;
}

void window_saver_free(struct window_saver *saver)
{
	if (saver->timer && !saver->cut)
		start_writing(saver);
	if (saver->timer)
		finish(saver);
	g_clear_error(&saver->error);
	g_free(saver->path);
	g_free(saver);
}
