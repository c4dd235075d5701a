/* Line coverage as an lcov tracefile, which genhtml and most coverage services read. */
#include <inttypes.h>

#include "analysis/export/formats.h"
#include "analysis/profile/runtime/coverage.h"
#include "base/text/printable.h"

/* A reader ends a name at its first comma, and takes two methods of one name for the same. */
static char *spell_method(const struct covered_method *method, GHashTable *taken)
{
	g_autofree char *name = g_strdelimit(printable_new(method->name), ",", ';');
	char *unique = g_hash_table_contains(taken, name)
			       ? g_strdup_printf("%s at line %u", name, method->first_line)
			       : g_steal_pointer(&name);
	g_hash_table_add(taken, unique);
	return unique;
}

static void add_methods(GString *text, const struct covered_file *file)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) counts = g_string_new(NULL);
	for (guint i = 0; i < file->methods->len; i++) {
		const struct covered_method *method =
			&g_array_index(file->methods, struct covered_method, i);
		const char *name = spell_method(method, names);
		g_string_append_printf(text, "FN:%u,%s\n", method->first_line, name);
		g_string_append_printf(counts, "FNDA:%" PRIu64 ",%s\n", method->hits, name);
	}
	g_string_append_printf(text, "%sFNF:%u\nFNH:%u\n", counts->str, file->methods->len,
			       file->hit_methods);
}

void lcov_write(const struct profile *profile, struct encoder *encoder)
{
	g_autoptr(GArray) files = coverage_by_file(profile);
	for (guint i = 0; i < files->len; i++) {
		const struct covered_file *file = &g_array_index(files, struct covered_file, i);
		g_autoptr(GString) text = g_string_new("TN:\nSF:");
		printable_append(text, file->path);
		g_string_append_c(text, '\n');
		add_methods(text, file);
		for (guint at = 0; at < file->lines->len; at++) {
			const struct covered_line *line =
				&g_array_index(file->lines, struct covered_line, at);
			g_string_append_printf(text, "DA:%u,%" PRIu64 "\n", line->line, line->hits);
		}
		g_string_append_printf(text, "LF:%u\nLH:%u\nend_of_record\n", file->lines->len,
				       file->hit_lines);
		encoder_write(encoder, text->str, text->len);
	}
}

const char *lcov_find_lack(const struct profile *profile)
{
	if (profile->runtime->line_keys.count)
		return NULL;
	return "the recording has no counts of lines.\nRecord a Mono program that has symbols "
	       "with --coverage GLOB.";
}
