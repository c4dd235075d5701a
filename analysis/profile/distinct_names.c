/* Tries each trait of a function in turn, and shows it only where it parts those still alike. */
#include "analysis/profile/distinct_names.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile/order.h"
#include "analysis/profile/source_files.h"
#include "base/names.h"

/* Shorter text is shown even if all have it in common. */
#define SHORTEST_OMISSION 32
/* Of a bare name that was cut already, only this much is sure to be shown. */
#define KEPT_OF_CUT_NAME 96
#define MOST_FOLDERS 16
#define DIGITS_OF_A_HASH 8

struct candidate {
	struct namesake *member;
	/* The signature is without its serial number or hash. */
	char *signature;
	const char *serial;
	/* The trait that is being tried. */
	const char *trait;
	GString *name;
};

/* The candidates that nothing has told apart so far. */
struct run {
	struct candidate *first;
	size_t count;
};

static int compare_traits(const void *left, const void *right)
{
	return strcmp(((const struct candidate *)left)->trait,
		      ((const struct candidate *)right)->trait);
}

static int compare_builds(const void *left, const void *right)
{
	return strcmp(((const struct candidate *)left)->member->build,
		      ((const struct candidate *)right)->member->build);
}

static int compare_builds_and_traits(const void *left, const void *right)
{
	return compare_builds(left, right) ?: compare_traits(left, right);
}

/* Of the numbers of different traits that each build has. */
struct variety {
	size_t most, sum;
};

static struct variety count_traits_by_build(struct run run)
{
	qsort(run.first, run.count, sizeof(*run.first), compare_builds_and_traits);
	struct variety variety = { 1, 1 };
	for (size_t i = 1, count = 1; i < run.count; i++) {
		bool is_new_build = compare_builds(&run.first[i - 1], &run.first[i]);
		if (!is_new_build && !compare_traits(&run.first[i - 1], &run.first[i]))
			continue;
		count = is_new_build ? 1 : count + 1;
		variety = (struct variety){ MAX(variety.most, count), variety.sum + 1 };
	}
	return variety;
}

static size_t count_traits(struct run run)
{
	qsort(run.first, run.count, sizeof(*run.first), compare_traits);
	size_t count = 1;
	for (size_t i = 1; i < run.count; i++)
		count += compare_traits(&run.first[i - 1], &run.first[i]) != 0;
	return count;
}

static bool traits_differ(struct run run)
{
	return count_traits_by_build(run).most > 1;
}

/* Calls @next for each part of @run that the trait leaves alike. */
static void split(struct run run, bool is_shown, void (*next)(struct run))
{
	if (!is_shown) {
		next(run);
		return;
	}
	qsort(run.first, run.count, sizeof(*run.first), compare_traits);
	for (size_t start = 0, end; start < run.count; start = end) {
		for (end = start + 1;
		     end < run.count && !compare_traits(&run.first[start], &run.first[end]);)
			end++;
		next((struct run){ run.first + start, end - start });
	}
}

/* Folding comes and goes with a rebuild, so all say it unless it is what parts them. */
static void show_folding(struct run run)
{
	uint32_t proven = 0, all = 0;
	for (size_t i = 0; i < run.count; i++) {
		const struct namesake *member = run.first[i].member;
		uint32_t count = member->folded_count + member->maybe_folded_count;
		run.first[i].trait = count ? "folded" : "";
		proven = MAX(proven, member->folded_count);
		all = MAX(all, count);
	}
	bool parts_them = traits_differ(run);
	for (size_t i = 0; all && i < run.count; i++)
		if (!parts_them || *run.first[i].trait)
			g_string_append_printf(run.first[i].name, " (+%u %sfolded)", all,
					       all > proven ? "maybe " : "");
}

static int compare_builds_and_lines(const void *left, const void *right)
{
	const char *a = ((const struct candidate *)left)->serial,
		   *b = ((const struct candidate *)right)->serial;
	return compare_builds(left, right) ?: COMPARE(strlen(a), strlen(b)) ?: strcmp(a, b);
}

/* An edit moves a file's functions but keeps their order. So if each build has @count of them, all
 * take the lines of the first build, which in a comparison is "after". */
static bool match_by_order(struct run run, size_t count)
{
	qsort(run.first, run.count, sizeof(*run.first), compare_builds_and_lines);
	g_autofree const char **lines = g_new0(const char *, count);
	for (size_t i = 0, rank = 0; i < run.count; i++) {
		struct candidate *each = &run.first[i];
		if (i && compare_builds(each - 1, each)) {
			if (rank + 1 != count)
				return false;
			rank = 0;
		} else if (i && strcmp(each[-1].serial, each->serial) != 0) {
			rank++;
		}
		each->trait = lines[rank] = lines[rank] ?: each->serial;
		if (i + 1 == run.count && rank + 1 != count)
			return false;
	}
	return true;
}

/* A Java class has a hash where other interpreted functions have their line. */
static bool have_lines(struct run run)
{
	for (const struct candidate *each = run.first; each < run.first + run.count; each++)
		if (!each->member->is_interpreted ||
		    (!strchr(each->serial, ':') &&
		     strlen(each->serial) >= strlen(SERIAL_MARK) + DIGITS_OF_A_HASH))
			return false;
	return true;
}

static void show_serials(struct run run)
{
	for (size_t i = 0; i < run.count; i++)
		run.first[i].trait = run.first[i].serial;
	/* If no build has all the numbers, a rebuild has changed them: only sums compare. */
	size_t count = count_traits(run), most = count_traits_by_build(run).most;
	bool is_shown =
		most > 1 && (count == most || (have_lines(run) && match_by_order(run, most)));
	for (size_t i = 0; is_shown && i < run.count; i++)
		g_string_append(run.first[i].name, run.first[i].trait);
	split(run, is_shown, show_folding);
}

static size_t count_files(struct run run, unsigned folders)
{
	for (struct candidate *each = run.first; each < run.first + run.count; each++) {
		const char *file = each->member->local_file;
		each->trait = end_of_path(file, folders);
		if (each->member->is_interpreted)
			each->trait = MIN(each->trait, source_module_of(file));
	}
	return count_traits_by_build(run).sum;
}

static void write_files(struct run run)
{
	size_t all = count_files(run, MOST_FOLDERS);
	for (unsigned folders = 0; count_files(run, folders) < all;)
		folders++;
	for (size_t i = 0; i < run.count; i++)
		if (*run.first[i].trait)
			g_string_append_printf(run.first[i].name, " (%s)", run.first[i].trait);
	split(run, true, show_serials);
}

static void show_files(struct run run)
{
	count_files(run, MOST_FOLDERS);
	if (!traits_differ(run)) {
		show_serials(run);
	} else if (run.first->member->is_interpreted) {
		/* Every file has a <module>. Two that share a name must not lengthen all others. */
		for (size_t i = 0; i < run.count; i++)
			run.first[i].trait = end_of_path(run.first[i].member->local_file, 0);
		split(run, true, write_files);
	} else {
		write_files(run);
	}
}

static bool is_in_word(char byte)
{
	return g_ascii_isalnum(byte) || byte == '_' || byte & 0x80;
}

/* The bytes at both ends that all signatures share, in whole words. */
static void measure_common_ends(struct run run, size_t *head, size_t *tail)
{
	const char *model = run.first->signature;
	size_t model_length = strlen(model), shortest = model_length;
	*head = *tail = model_length;
	for (size_t i = 1; i < run.count; i++) {
		const char *other = run.first[i].signature;
		size_t length = strlen(other), same = 0;
		shortest = MIN(shortest, length);
		while (same < *head && model[same] == other[same])
			same++;
		*head = same;
		for (same = 0; same < MIN(*tail, length) &&
			       model[model_length - same - 1] == other[length - same - 1];)
			same++;
		*tail = same;
	}
	while (*head && is_in_word(model[*head - 1]))
		--*head;
	*tail = MIN(*tail, shortest - *head);
	while (*tail && is_in_word(model[model_length - *tail]))
		--*tail;
}

/* Nothing of the bare name is left out, or functions of different names would read alike. */
static void write_signatures(struct run run)
{
	const GString *bare = run.first->name;
	size_t head = 0, tail = 0;
	/* In List`1[int].Add(!0), the name goes on behind the type arguments. */
	if (g_str_has_prefix(run.first->signature, bare->str) ||
	    !is_in_word(bare->str[bare->len - 1]))
		measure_common_ends(run, &head, &tail);
	/* The name, and the bracket behind it. */
	size_t kept = g_str_has_suffix(bare->str, "...") ? KEPT_OF_CUT_NAME : bare->len + 1;
	while (kept < head && is_in_word(run.first->signature[kept]) &&
	       is_in_word(run.first->signature[kept - 1]))
		kept++;
	for (struct candidate *each = run.first; each < run.first + run.count; each++) {
		GString *name = g_string_assign(each->name, each->signature);
		if (tail >= SHORTEST_OMISSION) {
			const char *closing = strrchr(name->str + name->len - tail, ')');
			size_t start = name->len - tail;
			size_t end = closing ? (size_t)(closing - name->str) : name->len;
			if (end - start >= SHORTEST_OMISSION)
				g_string_insert(
					g_string_erase(name, (gssize)start, (gssize)(end - start)),
					(gssize)start, "...");
		}
		if (head >= kept + SHORTEST_OMISSION)
			g_string_insert(g_string_erase(name, (gssize)kept, (gssize)(head - kept)),
					(gssize)kept, "...");
	}
}

static void show_signatures(struct run run)
{
	for (size_t i = 0; i < run.count; i++)
		run.first[i].trait = run.first[i].signature;
	bool is_shown = traits_differ(run);
	if (is_shown)
		write_signatures(run);
	split(run, is_shown, show_files);
}

static struct candidate describe(const char *bare_name, struct namesake *member)
{
	const char *signature = member->signature;
	const char *serial = g_strrstr(signature, SERIAL_MARK) ?: signature + strlen(signature);
	return (struct candidate){
		.member = member,
		.signature = g_strndup(signature, serial - signature),
		.serial = serial,
		.name = g_string_new(bare_name),
	};
}

void distinct_names_give(const char *bare_name, struct namesake *members, size_t count)
{
	if (!count)
		return;
	g_autofree struct candidate *all = g_new(struct candidate, count);
	for (size_t i = 0; i < count; i++)
		all[i] = describe(bare_name, &members[i]);
	show_signatures((struct run){ all, count });
	for (struct candidate *each = all; each < all + count; each++) {
		each->member->name = g_string_free(each->name, FALSE);
		g_free(each->signature);
	}
}
