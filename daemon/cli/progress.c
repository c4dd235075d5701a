/* Draws that line, and leaves the cursor at its start so that a command's own output covers it. */
#include "daemon/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text/figures.h"

#define REDRAW_INTERVAL (450 * MILLISECOND)
#define ERASE_REST_OF_LINE "\033[K"

static bool may_draw(void)
{
	/* A job in the background would write over the shell's prompt. */
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp()) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void progress_show(struct progress *progress, struct output_progress state)
{
	uint64_t now = clock_now();
	if (now - MAX(progress->shown_time, progress->start_time) < REDRAW_INTERVAL)
		return;
	progress->shown_time = now;
	if (!may_draw())
		return;

	g_autoptr(GString) line = g_string_new(NULL);
	g_string_printf(line, "%.0f s, %s samples", (double)(now - progress->start_time) / SECOND,
			figure_count(state.samples).text);
	if (state.samples)
		g_string_append_printf(
			line, ", %s whole",
			figure_share((double)(state.samples - state.truncated_samples),
				     (double)state.samples)
				.text);
	if (state.events)
		g_string_append_printf(line, ", %s events", figure_count(state.events).text);
	g_string_append_printf(line, ", %s lost, %s; Ctrl-C ends it",
			       figure_count(state.lost_samples + state.lost_events).text,
			       figure_size(state.bytes).text);
	struct winsize window = { 0 };
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
		g_string_truncate(line, window.ws_col - 1);
	fprintf(stderr, "%s" ERASE_REST_OF_LINE "\r", line->str);
	progress->is_shown = true;
}

void progress_erase(struct progress *progress)
{
	if (progress->is_shown)
		fputs(ERASE_REST_OF_LINE, stderr);
	progress->is_shown = false;
}
