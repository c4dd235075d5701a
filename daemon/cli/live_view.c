/* The main loop of `top`. */
#include "daemon/cli/live_view.h"

#include <glib-unix.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "analysis/top/listing.h"
#include "analysis/top/screen.h"
#include "base/clock.h"
#include "base/text/fatal.h"
#include "base/text/messages.h"
#include "collectors/exit_watch.h"
#include "daemon/annotate/local_finder.h"
#include "daemon/cli/foreground.h"

#define MOST_HELD_NOTES 100
#define NAMING_PATIENCE_US 2000000

struct live_view {
	struct recording_request *request;
	const struct live_options *options;
	struct recent *recent;
	struct stream_writer *stream;
	/* NULL after a failure. */
	struct recording *recording;
	/* NULL without a terminal. */
	struct screen *screen;
	GPtrArray *notes;
	/* Those that end it arrive here. */
	int signals;
	uint64_t update_time, end_time;
	bool is_dismissed;
	GError *error;
};

static char *describe(const struct live_view *view)
{
	g_autofree char *how = recording_describe(view->recording);
	return g_strdup_printf("%s: %s", view->request->options.target, how);
}

static gboolean start_sampling(struct live_view *view, GError **error)
{
	struct recording_options *options = &view->request->options;
	if (!options->events &&
	    !(options->events = agent_collector_open(&(struct event_options){ 0 }, error)))
		return FALSE;
	view->stream = stream_writer_new(recent_add, view->recent);
	/* Once the screen is open, no question can be asked. */
	view->recording = view->screen ? recording_open(options, view->stream, error)
				       : foreground_open_recording(options, view->stream,
								   view->signals, error);
	if (!view->recording)
		return FALSE;
	recording_begin(view->recording);
	view->update_time = clock_now() + view->options->interval;
	return TRUE;
}

static void stop_sampling(struct live_view *view)
{
	if (view->recording)
		recording_stop(view->recording);
	g_clear_pointer(&view->recording, recording_free);
	g_clear_pointer(&view->stream, stream_writer_free);
	g_clear_pointer(&view->request->options.events, agent_collector_free);
}

static void show_title(struct live_view *view)
{
	g_autofree char *title = describe(view);
	screen_set_title(view->screen, title);
	screen_update(view->screen);
}

/* Goes back to the mode that worked if the other does not. */
static void change_mode(struct live_view *view)
{
	enum sampling_mode *mode = &view->request->options.sampling.mode, earlier = *mode;
	if (view->options->metric) {
		screen_say(view->screen, "A kernel event has no cpu or wall mode.");
		return;
	}
	g_autoptr(GError) refusal = NULL;
	stop_sampling(view);
	*mode = earlier == SAMPLE_CPU_TIME ? SAMPLE_WALL_TIME : SAMPLE_CPU_TIME;
	if (!start_sampling(view, &refusal)) {
		stop_sampling(view);
		*mode = earlier;
		screen_say(view->screen, refusal->message);
		if (!start_sampling(view, &view->error))
			return;
	}
	show_title(view);
}

/* A stopped profd must hold nothing that the target could come to wait for. */
static void suspend(struct live_view *view)
{
	stop_sampling(view);
	if (view->screen)
		screen_suspend(view->screen);
	raise(SIGSTOP);
	if (!start_sampling(view, &view->error) || !view->screen)
		return;
	screen_resize(view->screen);
	show_title(view);
}

static void print_snapshot(const struct live_view *view)
{
	g_autoptr(profile) profile = recent_profile(view->recent, 0);
	g_autofree char *summary = listing_summary(profile);
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *time = g_date_time_format(now, "%T");
	printf("%s  %s\n", time, summary);
	g_autoptr(GArray) rows =
		list_functions(profile, view->options->by_total, view->options->limit);
	for (guint i = 0; i < rows->len; i++)
		puts(g_array_index(rows, struct listing_row, i).text);
	putchar('\n');
	fflush(stdout);
}

/* The screen has room for one line of the last note, so all are printed once it is gone. */
static void tell_notes(struct live_view *view)
{
	for (char *note; (note = recent_take_note(view->recent));) {
		if (view->screen)
			screen_say(view->screen, note);
		if (view->notes->len < MOST_HELD_NOTES &&
		    !g_ptr_array_find_with_equal_func(view->notes, note, g_str_equal, NULL))
			g_ptr_array_add(view->notes, note);
		else
			g_free(note);
	}
	while (!view->screen && view->notes->len) {
		message_print("%s", (char *)view->notes->pdata[0]);
		g_ptr_array_remove_index(view->notes, 0);
	}
}

static gboolean on_tick(void *data)
{
	struct live_view *view = data;
	if (!view->recording)
		return G_SOURCE_CONTINUE;
	uint64_t now = clock_now();
	if (now < view->update_time || now >= view->end_time) {
		recording_tick(view->recording);
		return G_SOURCE_CONTINUE;
	}
	view->update_time = MAX(view->update_time + view->options->interval, now);
	recording_flush(view->recording);
	tell_notes(view);
	if (view->screen)
		screen_update(view->screen);
	else
		print_snapshot(view);
	return G_SOURCE_CONTINUE;
}

static gboolean on_keys(int descriptor, GIOCondition condition, void *data)
{
	struct live_view *view = data;
	enum screen_wish wish = condition == G_IO_IN ? screen_take_keys(view->screen) : WISH_END;
	for (; wish == WISH_OTHER_MODE && !view->error; wish = screen_take_keys(view->screen))
		change_mode(view);
	view->is_dismissed |= wish == WISH_END;
	return G_SOURCE_CONTINUE;
}

static gboolean on_signal(int descriptor, GIOCondition condition, void *data)
{
	struct live_view *view = data;
	for (struct signalfd_siginfo info;
	     !view->error && read(descriptor, &info, sizeof(info)) > 0;) {
		if (info.ssi_signo == SIGTSTP)
			suspend(view);
		else if (info.ssi_signo != SIGWINCH)
			view->is_dismissed = true;
		else if (view->screen)
			screen_resize(view->screen);
	}
	return G_SOURCE_CONTINUE;
}

/* Before any thread starts: curses' own handlers could run on one while this thread draws. */
static int take_terminal_signals(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGTSTP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool goes_on(const struct live_view *view, struct exit_watch *exits)
{
	return !view->is_dismissed && !view->error && !recent_fault(view->recent) &&
	       !ferror(stdout) && clock_now() < view->end_time && !exit_watch_is_over(exits) &&
	       !view->recording->is_over;
}

static void leave_screen(void *screen)
{
	screen_suspend(screen);
}

static void run_main_loop(struct live_view *view, struct exit_watch *exits, const int signals[2])
{
	view->screen = screen_open(
		view->recent, view->options->by_total,
		local_finder_new(view->request->symbol_folders, view->request->source.folders));
	const struct fatal_hooks hooks = { .before_message = leave_screen, .data = view->screen };
	fatal_set_hooks(view->screen ? &hooks : NULL);
	g_autofree char *title = describe(view);
	if (view->screen)
		show_title(view);
	else
		message_print("sampling %s", title);

	uint64_t duration = view->request->duration;
	view->end_time = duration ? clock_now() + duration : UINT64_MAX;
	const GIOCondition any = G_IO_IN | G_IO_HUP | G_IO_ERR;
	guint sources[] = {
		g_unix_fd_add(signals[0], G_IO_IN, on_signal, view),
		g_unix_fd_add(signals[1], G_IO_IN, on_signal, view),
		g_timeout_add(RECORDING_TICK_MS, on_tick, view),
		view->screen ? g_unix_fd_add(STDIN_FILENO, any, on_keys, view) : 0,
	};
	while (goes_on(view, exits))
		g_main_context_iteration(NULL, TRUE);
	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
		g_clear_handle_id(&sources[i], g_source_remove);
	fatal_set_hooks(NULL);
	g_clear_pointer(&view->screen, screen_free);
}

/* An end that the user did not just ask for leaves the last figures behind. */
static int finish(struct live_view *view, struct exit_watch *exits)
{
	if (view->error)
		return message_fail(view->error);
	if (recent_fault(view->recent)) {
		message_print("the stream of samples is damaged: %s.\nStart profd top again.",
			      recent_fault(view->recent));
		return EXIT_FAILED;
	}
	if (view->is_dismissed)
		return EXIT_DONE;
	recording_stop(view->recording);
	recording_wait_for_names(view->recording, NAMING_PATIENCE_US);
	recording_end(view->recording);
	recording_check(view->recording, &view->error);
	g_clear_pointer(&view->recording, recording_free);
	print_snapshot(view);
	if (view->error)
		return message_fail(view->error);
	if (exit_watch_is_over(exits))
		message_print("%s ended.", view->request->options.target);
	return message_finish_output("snapshot");
}

int live_view_run(struct recording_request *request, const struct live_options *options)
{
	const int signals[] = { foreground_await_signals(false), take_terminal_signals() };
	g_autoptr(exit_watch) exits = exit_watch_new(&request->options.sampling.scope);
	g_autoptr(recent) recent =
		recent_new(options->window, (struct frame_choice){ .view = request->view,
								   .hidden = options->hidden });
	if (options->metric)
		recent_choose_metric(recent, options->metric);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	struct live_view view = {
		.request = request,
		.options = options,
		.recent = recent,
		.notes = notes,
		.signals = signals[0],
	};
	if (start_sampling(&view, &view.error))
		run_main_loop(&view, exits, signals);
	int status = finish(&view, exits);
	stop_sampling(&view);
	tell_notes(&view);
	g_clear_error(&view.error);
	close(signals[0]);
	close(signals[1]);
	return status;
}
