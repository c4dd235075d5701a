/* Keeps the sets of a part's pids and paths. */
#include "analysis/profile/note_choice.h"

#include <string.h>

struct note_choice {
	GHashTable *pids, *paths;
};

struct note_choice *note_choice_new(void)
{
	struct note_choice *choice = g_new(struct note_choice, 1);
	*choice = (struct note_choice){ g_hash_table_new(NULL, NULL),
					g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
							      NULL) };
	return choice;
}

void note_choice_free(struct note_choice *choice)
{
	g_hash_table_unref(choice->pids);
	g_hash_table_unref(choice->paths);
	g_free(choice);
}

void note_choice_follow(struct note_choice *choice, const Profd__V1__Packet *packet)
{
	if (packet->kind_case != PROFD__V1__PACKET__KIND_DEFINITIONS)
		return;
	const Profd__V1__Definitions *definitions = packet->definitions;
	for (size_t i = 0; i < definitions->n_processes; i++)
		g_hash_table_add(choice->pids, GUINT_TO_POINTER(definitions->processes[i]->pid));
	for (size_t i = 0; i < definitions->n_mappings; i++)
		g_hash_table_add(choice->paths, g_strdup(definitions->mappings[i]->path));
}

static char *find_group(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) found = NULL;
	return g_regex_match(regex, text, 0, &found) ? g_match_info_fetch(found, 1) : NULL;
}

/* A crash report's name holds its pid. */
uint32_t note_pid(const char *text)
{
	g_autofree char *digits = find_group("\\b(?:pid |crash-)(\\d{1,9})\\b", text);
	return digits ? g_ascii_strtoull(digits, NULL, 10) : 0;
}

bool note_choice_keeps(const struct note_choice *choice, const char *text)
{
	uint32_t pid = note_pid(text);
	if (pid)
		return g_hash_table_contains(choice->pids, GUINT_TO_POINTER(pid));
	g_autofree char *rest = find_group("(?:^|\\s)(/(?!proc/|sys/).*)", text);
	if (!rest)
		return true;
	/* A path may hold spaces, so each word may be its last. */
	for (size_t end = strnlen(rest, PATH_MAX); end; end--) {
		if (rest[end] && !strchr(" :,.", rest[end]))
			continue;
		rest[end] = '\0';
		if (g_hash_table_contains(choice->paths, rest))
			return true;
	}
	return false;
}

bool note_choice_has_file(const struct note_choice *choice, const char *text)
{
	const char *end = g_strrstr(text, ": ");
	g_autofree char *path = end ? g_strndup(text, end - text) : NULL;
	return path && g_hash_table_contains(choice->paths, path);
}
