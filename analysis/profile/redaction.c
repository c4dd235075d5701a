/* Works on what a stream holds, not on what its writer marked, so old recordings are covered too.
 */
#include "analysis/profile/redaction.h"

#include <string.h>

#include "analysis/profile/arguments.h"
#include "analysis/profile/kernel_addresses.h"

struct redaction {
	/* Shallow copies: of the profile, and then of each of its parts. */
	struct profile *views;
	size_t view_count;
	/* NULL where they are included. */
	struct arguments *arguments;
};

/* Takes @text. */
static void replace(struct profile *view, uint32_t id, char *text)
{
	if (id && !g_str_equal(text, profile_string(view, id)))
		g_hash_table_insert(view->replaced_strings, GUINT_TO_POINTER(id), text);
	else
		g_free(text);
}

static void redact_message(const struct redaction *redaction, struct profile *view, uint32_t id)
{
	replace(view, id, without_kernel_addresses(profile_string(view, id)));
	if (redaction->arguments)
		replace(view, id,
			arguments_hide_in_message(redaction->arguments, profile_string(view, id)));
}

static void redact_thread(const struct redaction *redaction, struct profile *view,
			  uint32_t process_name, uint32_t thread_name)
{
	/* The view may show another text for it by now. */
	const char *process =
		process_name ? blob_table_get(&view->strings, process_name)->data : "";
	replace(view, thread_name,
		arguments_hide_in_thread(redaction->arguments, process,
					 profile_string(view, thread_name)));
	replace(view, process_name, arguments_hide_in_process(redaction->arguments, process));
}

static void redact_names(const struct redaction *redaction, struct profile *view)
{
	replace(view, view->settings.target,
		arguments_hide_in_target(redaction->arguments,
					 profile_string(view, view->settings.target)));
	g_auto(key_table) pairs;
	key_table_init(&pairs);
	for (uint32_t id = 1; id <= blob_table_count(&view->threads); id++) {
		const struct profile_thread *thread = profile_thread(view, id);
		key_table_intern(&pairs, (struct key){ thread->process_name, thread->name }, NULL);
	}
	for (guint i = 0; view->sample_times.marks && i < view->sample_times.marks->len; i++) {
		const struct mark *mark = sample_times_mark(&view->sample_times, i);
		key_table_intern(&pairs, (struct key){ mark->process_name, mark->thread_name },
				 NULL);
	}
	for (uint32_t id = 1; id <= pairs.count; id++)
		redact_thread(redaction, view, pairs.keys[id].wide, pairs.keys[id].narrow);
}

static struct profile *make_view(struct redaction *redaction, size_t index,
				 const struct profile *profile)
{
	struct profile *view = &redaction->views[index];
	*view = *profile;
	view->replaced_strings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	view->shows_commands = !redaction->arguments;
	for (uint32_t id = 1; id <= view->notes.count; id++)
		redact_message(redaction, view, view->notes.keys[id].wide);
	for (uint32_t id = 1; id <= view->losses.count; id++)
		redact_message(redaction, view, profile_loss(view, id).cause);
	for (uint32_t id = 1; id <= blob_table_count(&view->mappings); id++)
		redact_message(redaction, view, profile_mapping(view, id)->problem);
	if (redaction->arguments)
		redact_names(redaction, view);
	return view;
}

struct redaction *redaction_new(const struct profile *profile, bool includes_arguments)
{
	struct redaction *redaction = g_new0(struct redaction, 1);
	redaction->view_count = profile->part_count + 1;
	redaction->views = g_new0(struct profile, redaction->view_count);
	redaction->arguments = includes_arguments ? NULL : arguments_new(profile);
	struct profile *view = make_view(redaction, 0, profile);
	for (size_t i = 0; i < profile->part_count; i++)
		if (profile->parts[i])
			view->parts[i] = make_view(redaction, i + 1, profile->parts[i]);
	return redaction;
}

void redaction_free(struct redaction *redaction)
{
	for (size_t i = 0; i < redaction->view_count; i++)
		g_clear_pointer(&redaction->views[i].replaced_strings, g_hash_table_unref);
	g_clear_pointer(&redaction->arguments, arguments_free);
	g_free(redaction->views);
	g_free(redaction);
}

const struct profile *redaction_profile(const struct redaction *redaction)
{
	return &redaction->views[0];
}
