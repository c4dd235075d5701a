/* Makes a set of labels for each context, and drops whole keys while there are too many sets. */
#include "analysis/export/pprof_labels.h"

#include <string.h>

#include "analysis/profile/filter.h"
#include "analysis/profile/wait_objects.h"

struct labelling {
	struct pprof_labels *labels;
	const struct profile *profile;
	bool is_for_series;
	/* Of struct profile_label: the set that is being made. */
	GArray *set;
};

static uint32_t intern_text(struct pprof_labels *labels, const char *text)
{
	return blob_table_intern(&labels->texts, text, strlen(text), NULL);
}

static void add_label(struct labelling *labelling, const char *key, const char *value)
{
	if (!*key || !*value)
		return;
	struct profile_label label = { intern_text(labelling->labels, key),
				       intern_text(labelling->labels, value) };
	g_array_append_val(labelling->set, label);
}

static void add_number(struct labelling *labelling, const char *key, uint32_t number)
{
	g_autofree char *text = g_strdup_printf("%u", number);
	if (number || !labelling->profile->foreign)
		add_label(labelling, key, text);
}

/* "pool-3-thread-17" becomes "pool-*-thread-*". The numbers in "python3.11" belong to the name. */
static char *without_serials(const char *name)
{
	GString *rest = g_string_new(NULL);
	for (const char *at = name; *at;) {
		size_t digits = strspn(at, "0123456789");
		if (digits && at > name && strchr("-_#:/ ", at[-1]))
			g_string_append_c(rest, '*');
		else
			g_string_append_len(rest, at, (gssize)(digits ?: 1));
		at += digits ?: 1;
	}
	return g_string_free(rest, FALSE);
}

static void add_thread(struct labelling *labelling, const struct profile_thread *thread)
{
	const char *process = profile_string(labelling->profile, thread->process_name);
	const char *name = profile_string(labelling->profile, thread->name);
	if (!labelling->is_for_series) {
		add_label(labelling, "process", process);
		add_number(labelling, "pid", thread->pid);
		add_label(labelling, "thread", name);
		add_number(labelling, "tid", thread->tid);
		return;
	}
	/* Each of the kernel's threads, such as "kworker/3:1", is a process too. */
	g_autofree char *program = strchr(process, '/') ? without_serials(process) : NULL;
	g_autofree char *pool = without_serials(name);
	add_label(labelling, "process", program ?: process);
	add_label(labelling, "thread", pool);
}

static bool is_profds_key(const struct profile *profile, const char *key)
{
	static const char *const always[] = { "process", "pid", "thread", "tid", NULL };
	static const char *const in_wall_mode[] = { "state", "syscall", "waits_on", NULL };
	return g_strv_contains(always, key) ||
	       (profile->settings.mode == PROFD__V1__MODE__MODE_WALL &&
		g_strv_contains(in_wall_mode, key));
}

static bool has_key(const struct profile *profile, const struct profile_label *labels, size_t count,
		    const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (g_str_equal(profile_string(profile, labels[i].key), key))
			return true;
	return false;
}

/* pprof counts a sample once for each value of a key, so a program's key gives way to profd's.
 * The span is the last of @own. */
static char *choose_key(const struct profile *profile, const struct profile_label *own,
			size_t count, size_t index)
{
	GString *key = g_string_new(profile_string(profile, own[index].key));
	bool hides_span = g_str_equal(key->str, SPAN_LABEL) &&
			  has_key(profile, own + index + 1, count - index - 1, key->str);
	if (hides_span || is_profds_key(profile, key->str))
		do
			g_string_prepend(key, "label_");
		while (has_key(profile, own, count, key->str));
	return g_string_free(key, FALSE);
}

static uint32_t intern_set(struct blob_table *sets, const GArray *set)
{
	return blob_table_intern(sets, set->data, set->len * sizeof(struct profile_label), NULL);
}

static uint32_t label_context(struct labelling *labelling, const struct profile_context *context)
{
	const struct profile *profile = labelling->profile;
	g_array_set_size(labelling->set, 0);
	add_thread(labelling, profile_thread(profile, context->thread));
	if (profile->settings.mode == PROFD__V1__MODE__MODE_WALL)
		add_label(labelling, "state", state_name(context->state));
	add_label(labelling, "syscall", profile_string(profile, context->system_call));
	add_label(labelling, "waits_on", profile_wait_object_name(profile, context->wait_object));
	size_t count;
	const struct profile_label *own = profile_labels(profile, context->label_set, &count);
	for (size_t i = 0; i < count; i++) {
		g_autofree char *key = choose_key(profile, own, count, i);
		add_label(labelling, key, profile_string(profile, own[i].value));
	}
	return intern_set(&labelling->labels->sets, labelling->set);
}

/* How many values each key has, by its text's number. */
static uint32_t *count_values(const struct pprof_labels *labels)
{
	uint32_t *counts = g_new0(uint32_t, blob_table_count(&labels->texts) + 1);
	g_auto(key_table) pairs;
	key_table_init(&pairs);
	for (uint32_t id = 1; id <= blob_table_count(&labels->sets); id++) {
		size_t count;
		const struct profile_label *set = pprof_labels_of_set(labels, id, &count);
		for (size_t i = 0; i < count; i++) {
			bool is_new;
			key_table_intern(&pairs, (struct key){ set[i].key, set[i].value }, &is_new);
			counts[set[i].key] += is_new;
		}
	}
	return counts;
}

/* Makes the sets anew, without the keys that have @least values or more. */
static void drop_keys(struct labelling *labelling, const uint32_t *value_counts, uint32_t least)
{
	struct pprof_labels *labels = labelling->labels;
	for (uint32_t key = 1; key <= blob_table_count(&labels->texts); key++)
		if (value_counts[key] >= least)
			g_array_append_val(labels->dropped_keys, key);

	struct blob_table sets;
	blob_table_init(&sets);
	for (uint32_t id = 1; id <= blob_table_count(&labelling->profile->contexts); id++) {
		size_t count;
		const struct profile_label *set =
			pprof_labels_of_set(labels, labels->set_of_context[id], &count);
		g_array_set_size(labelling->set, 0);
		for (size_t i = 0; i < count; i++)
			if (value_counts[set[i].key] < least)
				g_array_append_val(labelling->set, set[i]);
		labels->set_of_context[id] = intern_set(&sets, labelling->set);
	}
	blob_table_clear(&labels->sets);
	labels->sets = sets;
}

/* The key with the most values goes first. Each turn lowers that number, so turns are few. */
static void limit_sets(struct labelling *labelling, uint32_t most_sets)
{
	const struct pprof_labels *labels = labelling->labels;
	while (blob_table_count(&labels->sets) > most_sets) {
		g_autofree uint32_t *value_counts = count_values(labels);
		uint32_t most = 1;
		for (uint32_t key = 1; key <= blob_table_count(&labels->texts); key++)
			most = MAX(most, value_counts[key]);
		drop_keys(labelling, value_counts, most);
	}
}

void pprof_labels_init(struct pprof_labels *labels, const struct profile *profile,
		       uint32_t most_sets)
{
	uint32_t context_count = blob_table_count(&profile->contexts);
	blob_table_init(&labels->texts);
	blob_table_init(&labels->sets);
	labels->set_of_context = g_new0(uint32_t, context_count + 1);
	labels->dropped_keys = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	g_autoptr(GArray) set = g_array_sized_new(FALSE, FALSE, sizeof(struct profile_label), 1);
	struct labelling labelling = { labels, profile, most_sets != 0, set };
	for (uint32_t id = 1; id <= context_count; id++)
		labels->set_of_context[id] = label_context(
			&labelling, (const void *)blob_table_get(&profile->contexts, id)->data);
	if (most_sets)
		limit_sets(&labelling, most_sets);
}

void pprof_labels_clear(struct pprof_labels *labels)
{
	blob_table_clear(&labels->texts);
	blob_table_clear(&labels->sets);
	g_free(labels->set_of_context);
	g_array_unref(labels->dropped_keys);
}
