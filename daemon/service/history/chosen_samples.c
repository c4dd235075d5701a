/* Adds a sample to its thread's last one where both are of the same wait. */
#include "daemon/service/history/chosen_samples.h"

#include "proto/key_table.h"

void chosen_samples_init(struct chosen_samples *chosen)
{
	chosen->samples = g_array_new(FALSE, FALSE, sizeof(struct stream_sample));
	chosen->latest_waits = g_array_new(FALSE, TRUE, sizeof(guint));
	chosen->entries = g_array_new(FALSE, FALSE, sizeof(struct wake_entry));
	chosen->has_wakes = false;
}

void chosen_samples_clear(struct chosen_samples *chosen)
{
	g_array_unref(chosen->samples);
	g_array_unref(chosen->latest_waits);
	g_array_unref(chosen->entries);
}

static bool is_same_wait(const struct stream_sample *a, const struct stream_sample *b)
{
	return a->wait_start == b->wait_start && a->stack == b->stack && a->state == b->state &&
	       a->gil == b->gil && a->system_call == b->system_call &&
	       a->wait_object == b->wait_object && a->label_set == b->label_set;
}

static bool extend(struct stream_sample *wait, const struct stream_sample *more)
{
	if (!is_same_wait(wait, more) || more->count > UINT32_MAX - wait->count ||
	    more->weight > UINT64_MAX - wait->weight)
		return false;
	wait->time = more->time;
	wait->count += more->count;
	wait->weight += more->weight;
	return true;
}

void chosen_samples_add(struct chosen_samples *chosen, const struct stream_sample *sample)
{
	if (sample->wait_start) {
		guint *latest = ARRAY_ENTRY(chosen->latest_waits, guint, sample->thread);
		if (*latest &&
		    extend(&g_array_index(chosen->samples, struct stream_sample, *latest - 1),
			   sample))
			return;
		*latest = chosen->samples->len + 1;
	}
	g_array_append_vals(chosen->samples, sample, 1);
}

void chosen_samples_add_entry(struct chosen_samples *chosen, const struct wake_entry *entry)
{
	g_array_append_vals(chosen->entries, entry, 1);
	chosen->has_wakes |= entry->type == ENTRY_WAKE;
}

static void write_entry(struct wake_entry entry, const struct segment *segment,
			struct excerpt *excerpt, struct stream_writer *stream)
{
	const struct segment_process *outsider = NULL;
	if (entry.waker.kind == PROFD__V1__WAKER_KIND__WAKER_KIND_OUTSIDER && entry.waker.thread) {
		outsider = segment_process_of(segment,
					      SEGMENT_ENTRY(segment, thread, entry.waker.thread));
		entry.waker.thread = 0;
	}
	struct wake_entry copy = excerpt_copy_wake_entry(excerpt, &entry);
	if (outsider) {
		copy.waker.pid = outsider->pid;
		copy.waker.name = stream_intern_string(stream, outsider->name);
	}
	stream_add_wake_entry(stream, &copy);
}

void chosen_samples_write(const struct chosen_samples *chosen, const struct segment *segment,
			  struct stream_writer *stream, bool is_for_owner)
{
	g_autoptr(excerpt) excerpt = excerpt_new(segment, stream, is_for_owner);
	for (guint i = 0; i < chosen->entries->len; i++)
		write_entry(g_array_index(chosen->entries, struct wake_entry, i), segment, excerpt,
			    stream);
	for (guint i = 0; i < chosen->samples->len; i++)
		excerpt_add_sample(excerpt,
				   &g_array_index(chosen->samples, struct stream_sample, i));
}

void chosen_samples_empty(struct chosen_samples *chosen)
{
	g_array_set_size(chosen->samples, 0);
	g_array_set_size(chosen->latest_waits, 0);
	g_array_set_size(chosen->entries, 0);
	chosen->has_wakes = false;
}
