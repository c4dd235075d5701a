/* Judges each of a segment's names once. */
#include "analysis/profile/hidden_frames.h"

#include <string.h>

#include "analysis/profile/blame_markers.h"
#include "analysis/profile/name_match.h"
#include "analysis/profile/source_files.h"
#include "base/text/name_parts.h"
#include "base/text/values.h"

static struct hidden_names *hidden_names_new(void)
{
	struct hidden_names *names = g_new(struct hidden_names, 1);
	names->globs = g_ptr_array_new_with_free_func(g_free);
	names->has_matched = g_array_new(FALSE, TRUE, sizeof(bool));
	return names;
}

void hidden_names_free(struct hidden_names *names)
{
	g_ptr_array_unref(names->globs);
	g_array_unref(names->has_matched);
	g_free(names);
}

gboolean hidden_names_add(struct hidden_names **to, const char *list, GError **error)
{
	struct hidden_names *names = *to = *to ?: hidden_names_new();
	g_autofree char *valid = g_utf8_make_valid(list, -1);
	g_autoptr(name_parts) parts = name_parts_new(valid);
	guint before = names->globs->len;
	for (size_t start = 0, at = 0; at <= parts->length; at++) {
		if (valid[at] && (valid[at] != ',' || parts->bytes[at] & PART_NESTED))
			continue;
		g_autofree char *glob = g_strstrip(g_strndup(valid + start, at - start));
		if (*glob)
			g_ptr_array_add(names->globs, g_steal_pointer(&glob));
		start = at + 1;
	}
	g_array_set_size(names->has_matched, names->globs->len);
	return names->globs->len > before ||
	       usage_fail(error, "--hide is empty.\nName functions or modules, as in "
				 "--hide 'tokio::*,libc.so*'.");
}

gboolean hidden_names_add_all(struct hidden_names **to, char **lists, GError **error)
{
	for (; lists && *lists; lists++)
		if (!hidden_names_add(to, *lists, error))
			return FALSE;
	return TRUE;
}

/* "core::*" must not take "shop::core::pay", so only a name without a star may lack its scopes. */
static bool hides_function(const char *glob, const char *name)
{
	return name_match(glob, name, name) >=
	       (strchr(glob, '*') ? MATCH_WHOLE_NAME : MATCH_OWN_NAME);
}

static bool hides_module(const char *glob, const char *path)
{
	return glob_matches(glob, *path == '[' ? path : end_of_path(path, 0));
}

static bool hides_source_file(const char *glob, const char *path)
{
	return glob_matches(glob, source_module_of(path));
}

/* One way to judge texts, and its verdicts by the number of a string or a mapping. */
struct judge {
	bool (*hides)(const char *glob, const char *text);
	uint8_t *verdicts;
};

struct hiding {
	struct hidden_names *names;
	struct segment *segment;
	struct judge functions, source_files, modules;
};

static bool is_hidden(struct hidden_names *names, struct judge judge, uint32_t id, const char *text)
{
	if (id && judge.verdicts[id] == VERDICT_UNKNOWN) {
		judge.verdicts[id] = VERDICT_ADMITTED;
		for (guint i = 0; i < names->globs->len; i++) {
			bool *has_matched = &g_array_index(names->has_matched, bool, i);
			if ((judge.verdicts[id] == VERDICT_REJECTED && *has_matched) ||
			    !judge.hides(names->globs->pdata[i], text))
				continue;
			*has_matched = true;
			judge.verdicts[id] = VERDICT_REJECTED;
		}
	}
	return judge.verdicts[id] == VERDICT_REJECTED;
}

static bool is_string_hidden(const struct hiding *hiding, struct judge judge, uint32_t id)
{
	return is_hidden(hiding->names, judge, id, segment_string(hiding->segment, id));
}

static uint32_t hide_in_frame(const struct hiding *hiding, uint32_t id)
{
	struct segment *segment = hiding->segment;
	struct segment_frame frame = *SEGMENT_ENTRY(segment, frame, id);
	const char *path =
		g_array_index(segment->mappings, struct stream_mapping, frame.mapping).path;
	/* Without these markers, a stack would tell of calls that were never made. */
	if (frame.kind == PROFD__V1__FRAME_KIND__FRAME_KIND_TRUNCATED ||
	    g_str_equal(path, BLAME_MAPPING))
		return id;
	guint first = segment->lines->len;
	for (uint32_t i = 0; i < frame.line_count; i++) {
		struct segment_line line = *SEGMENT_ENTRY(segment, line, frame.first_line + i);
		bool is_gone = is_string_hidden(hiding, hiding->functions, line.function) ||
			       is_string_hidden(hiding, hiding->functions, line.signature);
		if (frame.kind == PROFD__V1__FRAME_KIND__FRAME_KIND_INTERPRETED)
			is_gone |= is_string_hidden(hiding, hiding->source_files, line.file);
		if (!is_gone)
			g_array_append_val(segment->lines, line);
	}
	uint32_t count = segment->lines->len - first;
	bool is_gone = is_hidden(hiding->names, hiding->modules, frame.mapping, path) ||
		       (frame.line_count && !count);
	if (is_gone || count == frame.line_count) {
		g_array_set_size(segment->lines, first);
		return is_gone ? 0 : id;
	}
	frame.first_line = first;
	frame.line_count = count;
	return g_array_append_val(segment->frames, frame)->len - 1;
}

uint32_t *hide_frames(struct hidden_names *names, struct segment *segment)
{
	g_autofree uint8_t *functions = g_malloc0(segment->strings->len);
	g_autofree uint8_t *source_files = g_malloc0(segment->strings->len);
	g_autofree uint8_t *modules = g_malloc0(segment->mappings->len);
	const struct hiding hiding = { names,
				       segment,
				       { hides_function, functions },
				       { hides_source_file, source_files },
				       { hides_module, modules } };
	uint32_t count = segment->frames->len, *left = g_new0(uint32_t, count);
	for (uint32_t id = 1; id < count; id++)
		left[id] = hide_in_frame(&hiding, id);
	return left;
}
