/* Compares with a name's outline: its scopes and own name, without any brackets. */
#include "analysis/profile/name_match.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text/name_parts.h"
#include "base/text/printable.h"
#include "base/text/shorten.h"
#include "base/text/typos.h"

#define MOST_SUGGESTIONS 5
#define SUGGESTION_WIDTH 70
/* A slip is allowed for each so many letters. */
#define LETTERS_FOR_A_TYPO 4
/* Of an outline's ends, only those this short are tried: a target chooses its names. */
#define LONGEST_END 512

bool glob_matches(const char *glob, const char *name)
{
	return g_str_equal(glob, name) || fnmatch(glob, name, FNM_CASEFOLD) == 0;
}

/* "a::Cart::add" of "a::Cart<int>::add(int)" and of "<&mut a::Cart as b::Basket>::add", and
 * "main.Cart.Add" of "main.(*Cart).Add". For a type without a path it has the trait's:
 * "b::Basket::add" of "<T as b::Basket>::add". */
static char *outline_new(const char *name, const struct name_parts *parts)
{
	size_t trait = 0;
	while (*name == '<' && trait + 1 < parts->length && parts->bytes[trait + 1] & PART_NESTED &&
	       !(parts->bytes[trait] & (PART_PATH | PART_TRAIT)))
		trait++;
	bool goes_by_trait = parts->bytes[trait] & PART_TRAIT;
	uint8_t left_out = PART_ARGUMENTS | (goes_by_trait ? 0 : PART_TRAIT);
	size_t start = goes_by_trait			 ? trait + strlen(" as ")
		       : parts->bytes[trait] & PART_PATH ? trait
							 : 0;
	GString *outline = g_string_new(NULL);
	for (size_t at = start; at < parts->rest; at++) {
		bool is_sign = strchr("<>()[]*&", name[at]) && at < parts->own;
		if (!is_sign && !(parts->bytes[at] & left_out))
			g_string_append_c(outline, name[at]);
	}
	return g_string_free(outline, FALSE);
}

static bool matches_end(const char *typed, const char *outline)
{
	size_t length = strlen(outline);
	for (size_t at = length - MIN(length, LONGEST_END); at < length; at++)
		if ((!at || strchr(":./ ", outline[at - 1])) && glob_matches(typed, outline + at))
			return true;
	return false;
}

static enum name_match match_one(const char *typed, const char *name)
{
	if (glob_matches(typed, name))
		return MATCH_WHOLE_NAME;
	g_autoptr(name_parts) parts = name_parts_new(name);
	g_autofree char *outline = outline_new(name, parts);
	if (glob_matches(typed, outline))
		return MATCH_WHOLE_NAME;
	if (matches_end(typed, outline))
		return MATCH_OWN_NAME;
	/* The body of Rust's `async fn` is a closure. */
	char *closure = strstr(outline, "::{{closure}}") ?: strstr(outline, "::{closure");
	if (closure) {
		*closure = '\0';
		if (matches_end(typed, outline))
			return MATCH_OWN_NAME;
	}
	/* As a table shows it, with its brackets. */
	for (size_t at = parts->length - MIN(parts->length, LONGEST_END); at <= parts->own; at++)
		if (parts->bytes[at] & PART_START && glob_matches(typed, name + at))
			return MATCH_OWN_NAME;
	return MATCH_NONE;
}

enum name_match name_match(const char *typed, const char *name, const char *bare_name)
{
	enum name_match match = match_one(typed, name);
	enum name_match bare = strcmp(name, bare_name) == 0 ? match : match_one(typed, bare_name);
	return MAX(match, bare);
}

GArray *match_functions(const struct profile *profile, const char *typed)
{
	GArray *ranking = rank_profile(profile, BY_FUNCTION);
	struct rank *ranks = (struct rank *)ranking->data;
	enum name_match best = MATCH_OWN_NAME;
	guint count = 0;
	for (guint i = 0; i < ranking->len; i++) {
		const struct profile_function *function =
			profile_function(profile, ranks[i].place.function);
		enum name_match match = name_match(typed, profile_string(profile, function->name),
						   profile_string(profile, function->bare_name));
		if (match < best || !ranks[i].total.samples)
			continue;
		count = match > best ? 0 : count;
		best = match;
		ranks[count++] = ranks[i];
	}
	return g_array_set_size(ranking, count);
}

/* In lower case, to be freed. */
static char *own_name_new(const char *name)
{
	g_autoptr(name_parts) parts = name_parts_new(name);
	return g_ascii_strdown(name + parts->own, (gssize)(parts->rest - parts->own));
}

static bool is_similar(const char *own_typed, const char *name)
{
	g_autofree char *own = own_name_new(name);
	int typos = (int)MIN(strlen(own_typed) / LETTERS_FOR_A_TYPO, MAX_TYPOS);
	return strstr(own, own_typed) || is_within_typos(own_typed, own, typos);
}

char *explain_no_match(const struct profile *profile, const char *typed)
{
	g_autofree char *printable = printable_new(typed);
	GString *text = g_string_new(NULL);
	g_string_printf(text, "no sampled function matches \"%s\".\n", printable);
	g_autofree char *own_typed = own_name_new(typed);
	g_autoptr(GArray) ranking = rank_profile(profile, BY_FUNCTION);
	ranking_sort_by_total(ranking);
	guint count = 0;
	for (guint i = 0; i < ranking->len && count < MOST_SUGGESTIONS && *own_typed; i++) {
		const struct rank *rank = &g_array_index(ranking, struct rank, i);
		const char *name = profile_string(
			profile, profile_function(profile, rank->place.function)->name);
		if (!rank->total.samples || !is_similar(own_typed, name))
			continue;
		g_autofree char *shown = printable_new(name);
		g_string_append(text, count++ ? "\n  " : "These have a similar name:\n  ");
		shorten_append(text, shown, SUGGESTION_WIDTH);
	}
	if (!count)
		g_string_append(text, "Try a glob, as in '*parse*'.");
	return g_string_free(text, FALSE);
}
