/* Spells a stack as a row of words, and hashes those. Stored reports hold the result, so the
 * spelling must not change within a protocol version. */
#include "daemon/snapshot/stack_hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/snapshot/culprit.h"
#include "stacks/target/image/image.h"

#define UNNAMED "somewhere in "

/* Without its folder and its version: "libc" for /lib/libc.so.6. */
static char *module_stem(const struct frame *frame)
{
	char *name = g_path_get_basename(frame->image ? image_facts(frame->image)->path : "");
	char *ending = strstr(name, ".so");
	if (ending)
		*ending = '\0';
	return name;
}

/* The folder differs from machine to machine. */
static void spell_interpreted(const struct source_line *line, GPtrArray *free_words,
			      GPtrArray *rich_words)
{
	char *word = g_strconcat(line->function, " in ", basename(line->file ?: ""), NULL);
	g_ptr_array_add(free_words, word);
	g_ptr_array_add(rich_words, g_strdup_printf("%s:%u", word, line->line));
}

/* The same bug is the same with and without profd's own wrappers on the stack. */
static void spell_frame(const struct named_frame *named, GPtrArray *free_words,
			GPtrArray *rich_words)
{
	if (named->frame.kind == FRAME_INTERPRETED) {
		for (uint32_t i = 0; i < named->line_count; i++)
			spell_interpreted(&named->lines[i], free_words, rich_words);
		return;
	}
	g_autofree char *module = module_stem(&named->frame);
	if (g_str_has_prefix(module, "libprofd-"))
		return;
	for (uint32_t i = 0; named->has_real_name && i < named->line_count; i++)
		g_ptr_array_add(free_words, g_strdup(named->lines[i].function));
	if (!named->has_real_name)
		g_ptr_array_add(free_words, g_strconcat(UNNAMED, module, NULL));

	/* Code that has no file lies somewhere else in each run. */
	const struct source_line *line = named->has_real_name ? &named->lines[0] : NULL;
	uint64_t site = named->is_managed || !named->frame.image ? named->method_offset
								 : named->frame.offset;
	g_ptr_array_add(rich_words,
			g_strdup_printf("%s+%" PRIx64, line ? line->function : module, site));
}

/* How deep a function has called itself depends on its input, not on the bug. */
static void drop_repeats(GPtrArray *words)
{
	for (guint i = words->len; i-- > 1;)
		if (g_str_equal(words->pdata[i], words->pdata[i - 1]) &&
		    !g_str_has_prefix(words->pdata[i], UNNAMED))
			g_ptr_array_remove_index(words, i);
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Leaves the set of who calls whom, which is the same wherever a cycle was cut. */
static void keep_calls(GPtrArray *words)
{
	guint count = words->len;
	for (guint i = 0; i + 1 < count; i++)
		g_ptr_array_add(words, g_strconcat("call ", words->pdata[i], " from ",
						   words->pdata[i + 1], NULL));
	g_ptr_array_remove_range(words, 0, count);
	g_ptr_array_sort(words, compare_words);
	drop_repeats(words);
}

static struct stack_hash finish(GChecksum *sum)
{
	struct stack_hash hash;
	g_strlcpy(hash.text, g_checksum_get_string(sum), sizeof(hash.text));
	return hash;
}

static struct stack_hash hash_words(const GPtrArray *words)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	for (guint i = 0; i < words->len; i++)
		g_checksum_update(sum, words->pdata[i], (gssize)strlen(words->pdata[i]) + 1);
	return finish(sum);
}

/* The second quarter lies clear of both ends, and of the gap in a very deep stack. */
static bool narrow_to_recursion(const struct named_frame *const **frames, size_t *count)
{
	size_t first = *count / 4, end = *count / 2, turns = 0;
	for (size_t i = first; i < end; i++)
		turns += (*frames)[i] == (*frames)[first];
	if (turns < 2)
		return false;
	*frames += first;
	*count = end - first;
	return true;
}

/* How many of a crashed thread's frames tell its bug. A fault in an extension is the same whichever
 * interpreted function has called it. */
static size_t count_telling(const struct named_frame *const *frames, size_t count)
{
	struct culprit culprit;
	if (!culprit_find(frames, count, &culprit))
		return count;
	return MAX(first_interpreted_frame(frames, count), culprit.frame + 1);
}

struct stack_hashes stack_hashes_of(const struct snapshot_thread *thread)
{
	const struct named_frame *const *frames = (const void *)thread->frames->pdata;
	size_t count = thread->frames->len;
	bool is_recursion = thread->has_overflowed && narrow_to_recursion(&frames, &count);
	bool is_interpreted = first_interpreted_frame(frames, count) < count;
	bool has_crash_site = thread->has_crashed && !is_recursion;
	size_t telling = has_crash_site ? count_telling(frames, count) : count;
	g_autoptr(GPtrArray) free_words = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) rich_words = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) unused = g_ptr_array_new_with_free_func(g_free);
	for (size_t i = 0; i < count; i++) {
		/* A runtime makes the same call in other ways once it has warmed up. */
		bool is_glue =
			is_interpreted && frames[i]->runtime && !is_interpreted_function(frames[i]);
		if (!is_glue || (has_crash_site && i == 0))
			spell_frame(frames[i], i < telling ? free_words : unused, rich_words);
	}
	if (is_recursion) {
		keep_calls(free_words);
		keep_calls(rich_words);
	}
	drop_repeats(free_words);
	return (struct stack_hashes){ hash_words(free_words), hash_words(rich_words) };
}

static int compare_hashes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct stack_hash));
}

struct stack_hash stack_hash_combine(struct stack_hash *hashes, size_t count)
{
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
	qsort(hashes, count, sizeof(*hashes), compare_hashes);
	for (size_t i = 0; i < count; i++)
		g_checksum_update(sum, (const guchar *)hashes[i].text, STACK_HASH_LENGTH);
	return finish(sum);
}
