/* Words what a reader of the samples should know. */
#include "analysis/export/pprof_comments.h"

#include "analysis/export/formats.h"
#include "analysis/report/kernel_events.h"
#include "analysis/report/quality.h"

G_GNUC_PRINTF(2, 3)
static void add_comment(GPtrArray *comments, const char *format, ...)
{
	va_list values;
	va_start(values, format);
	g_ptr_array_add(comments, g_strdup_vprintf(format, values));
	va_end(values);
}

GPtrArray *pprof_comments_new(const struct profile *profile, const struct pprof_labels *labels,
			      uint32_t most_samples)
{
	GPtrArray *comments = g_ptr_array_new_with_free_func(g_free);
	for (uint32_t id = 1; id <= profile->notes.count; id++)
		add_comment(comments, "%s", profile_note(profile, id));
	char *guess = quality_guess_note(profile);
	if (guess)
		g_ptr_array_add(comments, guess);
	for (uint32_t id = 1; id <= profile->losses.count; id++) {
		struct profile_loss loss = profile_loss(profile, id);
		add_comment(comments, "lost %s: %" G_GUINT64_FORMAT " (%s)",
			    loss_unit_term(loss.unit).key, loss.count,
			    profile_string(profile, loss.cause));
	}
	if (profile_is_estimate(profile))
		add_comment(comments,
			    "small blocks are estimated from %" G_GUINT64_FORMAT " samples",
			    profile->estimating_samples);
	g_ptr_array_extend_and_steal(comments, kernel_event_doubts(profile));
	if (most_samples)
		add_comment(comments,
			    "too many stacks: those under %.3g%% were drawn by lot, so shares that "
			    "small are uncertain",
			    100.0 / most_samples);
	const GArray *dropped = labels->dropped_keys;
	for (guint i = 0; i < dropped->len; i++)
		add_comment(comments, "the label %s is left out: it has too many values",
			    pprof_labels_text(labels, g_array_index(dropped, uint32_t, i)));
	if (!profile->shows_commands)
		return comments;
	add_comment(comments, "target: %s", profile_string(profile, profile->settings.target));
	for (uint32_t id = 1; id <= profile->commands.count; id++) {
		struct profile_command command = profile_command(profile, id);
		add_comment(comments, "pid %u: %s", command.pid, command.text);
	}
	return comments;
}
