/* Keeps the arguments' words in order, so that one search finds a whole word or the start of one.
 */
#include "analysis/profile/arguments.h"

#include <string.h>

#include "analysis/profile/target.h"

/* Shorter words match by chance, as "1" does in "worker-1". */
#define SHORTEST_WORD 4
/* The kernel cuts a name at this length, perhaps inside a word. */
#define LONGEST_NAME 15
#define SHORTEST_CUT_WORD 3
/* A word of small letters that is shorter than this, and stands alone, is a message's own. */
#define SHORTEST_NON_PROSE 12
#define STAND_IN "[argument]"

struct arguments {
	GStringChunk *text;
	/* Sorted. */
	GPtrArray *words;
};

static void add_word(struct arguments *arguments, const char *word)
{
	if (strlen(word) >= SHORTEST_WORD)
		g_ptr_array_add(arguments->words,
				g_string_chunk_insert_const(arguments->text, word));
}

static void add_command(struct arguments *arguments, const char *command)
{
	g_auto(GStrv) words = g_strsplit_set(command + strcspn(command, " "), " \t\n'\"", -1);
	for (char **word = words; *word; word++) {
		add_word(arguments, *word);
		const char *equals = strchr(*word, '=');
		if (equals)
			add_word(arguments, equals + 1);
	}
}

static int compare_words(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

struct arguments *arguments_of_command(const char *command)
{
	struct arguments *arguments = g_new(struct arguments, 1);
	*arguments = (struct arguments){ g_string_chunk_new(4096), g_ptr_array_new() };
	add_command(arguments, command);
	g_ptr_array_sort(arguments->words, compare_words);
	return arguments;
}

struct arguments *arguments_new(const struct profile *profile)
{
	struct arguments *arguments = arguments_of_command("");
	const char *target = profile_string(profile, profile->settings.target);
	if (target_kind_of(target) == TARGET_COMMAND)
		add_command(arguments, target);
	for (size_t i = 0; i < profile->part_count; i++) {
		const struct profile *part = profile_part(profile, i);
		for (uint32_t id = 1; id <= part->commands.count; id++)
			add_command(arguments, profile_command(part, id).text);
	}
	g_ptr_array_sort(arguments->words, compare_words);
	return arguments;
}

void arguments_free(struct arguments *arguments)
{
	g_ptr_array_unref(arguments->words);
	g_string_chunk_free(arguments->text);
	g_free(arguments);
}

/* The first word that starts with the @length bytes at @text, or NULL. */
static const char *find_start(const struct arguments *arguments, const char *text, size_t length)
{
	const char *const *words = (const char *const *)arguments->words->pdata;
	guint low = 0;
	for (guint high = arguments->words->len; low < high;) {
		guint middle = low + (high - low) / 2;
		if (strncmp(words[middle], text, length) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < arguments->words->len && strncmp(words[low], text, length) == 0 ? words[low]
										     : NULL;
}

static bool is_boundary(const char *text, size_t at)
{
	return !at || !g_ascii_isalnum(text[at - 1]) || !g_ascii_isalnum(text[at]);
}

/* The length of the longest argument that stands at @at in @text, or 0. */
static size_t match(const struct arguments *arguments, const char *text, size_t at)
{
	size_t longest = 0;
	for (size_t length = 1; is_boundary(text, at) && text[at + length - 1]; length++) {
		if (!is_boundary(text, at + length))
			continue;
		const char *word = find_start(arguments, text + at, length);
		if (!word)
			break;
		longest = word[length] ? longest : length;
	}
	return longest;
}

static char *hide_in_name(const struct arguments *arguments, const char *name)
{
	size_t length = strlen(name);
	for (size_t at = 1; at < MIN(length, LONGEST_NAME); at++) {
		/* So that "systemd-journal" keeps its end, whatever else says "journal". */
		if (!strchr(" :=", name[at - 1]))
			continue;
		bool may_be_cut = length == LONGEST_NAME && length - at >= SHORTEST_CUT_WORD;
		if (match(arguments, name, at) ||
		    (may_be_cut && find_start(arguments, name + at, length - at)))
			return g_strndup(name, at - 1);
	}
	return g_strdup(name);
}

static bool is_prose(const char *message, size_t at, size_t length)
{
	return length < SHORTEST_NON_PROSE && strspn(message + at, G_CSET_a_2_z) == length &&
	       (!at || !strchr("/=\"", message[at - 1])) && message[at + length] != '/';
}

char *arguments_hide_in_message(const struct arguments *arguments, const char *message)
{
	GString *shown = g_string_new(NULL);
	for (size_t at = 0; message[at];) {
		size_t length = match(arguments, message, at);
		if (length && !is_prose(message, at, length)) {
			g_string_append(shown, STAND_IN);
			at += length;
		} else {
			g_string_append_c(shown, message[at++]);
		}
	}
	return g_string_free(shown, FALSE);
}

static gboolean append_name(const GMatchInfo *found, GString *to, void *arguments)
{
	g_autofree char *name = g_match_info_fetch(found, 1);
	name[strcspn(name, " ")] = '\0';
	g_autofree char *shown = hide_in_name(arguments, name);
	g_string_append_printf(to, "(%s)", shown);
	return FALSE;
}

char *arguments_hide_in_target(const struct arguments *arguments, const char *target)
{
	if (target_kind_of(target) == TARGET_COMMAND)
		return g_strndup(target, strcspn(target, " "));
	g_autoptr(GRegex) names = g_regex_new("\\((.{0,15}?)\\)(?=,| and |$)", 0, 0, NULL);
	return g_regex_replace_eval(names, target, -1, 0, 0, append_name, (void *)arguments, NULL);
}

/* A process that renames itself at once leaves no arguments in the stream, and neither does the
 * history. So its name goes by its form alone, and so do those that its threads took from it. */
char *arguments_hide_in_thread(const struct arguments *arguments, const char *process,
			       const char *thread)
{
	size_t length = strcspn(process, " ");
	g_autofree char *program = g_strndup(process, length);
	bool is_inherited = length && process[length] && g_str_has_prefix(thread, program) &&
			    thread[length] == ' ';
	return hide_in_name(arguments, is_inherited ? program : thread);
}

char *arguments_hide_in_process(const struct arguments *arguments, const char *process)
{
	g_autofree char *program = g_strndup(process, strcspn(process, " "));
	return hide_in_name(arguments, program);
}
