/* A command is its arguments with spaces between them. */
#include "analysis/profile/processes.h"

#include "analysis/profile/order.h"

static int compare_by_weight(const void *left, const void *right)
{
	const struct process_rank *a = left, *b = right;
	return COMPARE(b->amount.weight, a->amount.weight);
}

static uint32_t number_process(struct key_table *processes, const struct profile_thread *thread)
{
	return key_table_intern(processes, (struct key){ thread->process_start_time, thread->pid },
				NULL);
}

uint32_t count_processes(const struct profile *profile)
{
	g_auto(key_table) processes;
	key_table_init(&processes);
	for (uint32_t id = 1; id <= blob_table_count(&profile->threads); id++)
		number_process(&processes, profile_thread(profile, id));
	return processes.count;
}

GArray *rank_processes(const struct profile *profile)
{
	GArray *ranking = g_array_new(FALSE, TRUE, sizeof(struct process_rank));
	g_auto(key_table) processes;
	key_table_init(&processes);
	for (uint32_t id = 1; id <= profile->rows.count; id++) {
		struct profile_row row = profile_row(profile, id);
		const struct profile_thread *thread = profile_thread(profile, row.context->thread);
		uint32_t index = number_process(&processes, thread) - 1;
		struct process_rank *rank = ARRAY_ENTRY(ranking, struct process_rank, index);
		if (!rank->thread || rank->thread->exec_count < thread->exec_count)
			rank->thread = thread;
		amount_add(&rank->amount, row.amount);
		split_add_row(&rank->split, profile, row);
	}
	g_array_sort(ranking, compare_by_weight);
	return ranking;
}

static char **words_of(const struct profile *profile, const struct profile_thread *thread)
{
	return g_strsplit(profile_string(profile, thread->command), " ", -1);
}

static gboolean is_missing(void *word, void *value, void *words)
{
	return !g_hash_table_contains(words, word);
}

/* By a program's name, the set of words that all of its known commands have. */
static GHashTable *find_common_words(const struct profile *profile, const GArray *ranking)
{
	GHashTable *programs =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	for (guint i = 0; i < ranking->len; i++) {
		const struct profile_thread *thread =
			g_array_index(ranking, struct process_rank, i).thread;
		if (!thread->command)
			continue;
		g_autoptr(GHashTable) own =
			g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		g_autofree char **words = words_of(profile, thread);
		for (char **word = words; *word; word++)
			g_hash_table_add(own, *word);
		void *program = GUINT_TO_POINTER(thread->process_name);
		GHashTable *common = g_hash_table_lookup(programs, program);
		if (common)
			g_hash_table_foreach_remove(common, is_missing, own);
		else
			g_hash_table_insert(programs, program, g_steal_pointer(&own));
	}
	return programs;
}

char **telling_words(const struct profile *profile, const GArray *ranking, guint count)
{
	g_autoptr(GHashTable) programs = find_common_words(profile, ranking);
	char **texts = g_new0(char *, count + 1);
	for (guint i = 0; i < count; i++) {
		const struct profile_thread *thread =
			g_array_index(ranking, struct process_rank, i).thread;
		GHashTable *common =
			g_hash_table_lookup(programs, GUINT_TO_POINTER(thread->process_name));
		g_auto(GStrv) words = words_of(profile, thread);
		g_autoptr(GString) text = g_string_new(NULL);
		for (char **word = words; *word; word++) {
			const char *slash = strrchr(*word, '/'), *end = slash ? slash + 1 : *word;
			if (**word != '-' && !g_hash_table_contains(common, *word) &&
			    !strstr(text->str, end))
				g_string_append_printf(text, "%s%s", text->len ? " " : "", end);
		}
		texts[i] =
			g_strdup(text->len ? text->str : profile_string(profile, thread->command));
	}
	return texts;
}
