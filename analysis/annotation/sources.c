/* Gets an annotation's source text, and says what is wrong with it. */
#include <string.h>

#include "analysis/annotation/annotator.h"
#include "base/text/figures.h"
#include "base/text/printable.h"

/* Generated and minified code has lines of megabytes. */
#define LONGEST_LINE 400
#define CURE "\nGive --source a folder with the version that ran."

static const char *raw_line(const struct annotated_source *source, uint32_t line)
{
	return source && line - 1 < source->found->lines->len
		       ? source->found->lines->pdata[line - 1]
		       : NULL;
}

/* A function of Python's starts at its first decorator, or else at the line that names it. */
static bool has_moved(const struct annotation *annotation, const struct annotated_source *source,
		      const struct code_place *place)
{
	const struct profile *profile = annotation->profile;
	const struct profile_function *function = profile_function(profile, annotation->function);
	const char *name = profile_string(profile, function->bare_name), *dot = strrchr(name, '.');
	const char *start = raw_line(source, place->start_line);
	name = dot ? dot + 1 : name;
	return g_str_equal(profile_string(profile, function->path), "[python]") && start &&
	       *name != '<' && !strstr(start, name) && start[strspn(start, " \t")] != '@';
}

static void check_place(const struct annotation *annotation, struct annotated_source *source,
			const struct code_place *place)
{
	if (source->problem)
		return;
	if (place->line && !raw_line(source, place->line))
		source->problem = "has changed: it ends before a line that ran." CURE;
	else if (has_moved(annotation, source, place))
		source->problem = "has changed: the function starts at another line." CURE;
	source->has_changed = source->problem != NULL;
}

const struct annotated_source *annotation_source(struct annotation *annotation,
						 const struct code_place *place, uint32_t frame)
{
	if (!*place->file)
		return NULL;
	struct annotated_source *source =
		g_hash_table_lookup(annotation->source_of_file, place->file);
	if (!source) {
		struct code_finder *finder = annotation->annotator->finder;
		struct code_origin origin = annotator_origin(annotation->annotator, frame);
		const struct found_source *found =
			finder->find_source(finder, &origin, place->file);
		source = g_new(struct annotated_source, 1);
		*source = (struct annotated_source){ place->file, found, found->problem,
						     found->state == SOURCE_CHANGED };
		g_ptr_array_add(annotation->sources, source);
		g_hash_table_insert(annotation->source_of_file, (void *)place->file, source);
	}
	check_place(annotation, source, place);
	return source;
}

char *annotation_line_text(struct annotation *annotation, const struct code_place *place,
			   uint32_t frame)
{
	const char *raw = raw_line(annotation_source(annotation, place, frame), place->line) ?: "";
	size_t length = strnlen(raw, LONGEST_LINE);
	while (length > LONGEST_LINE - 4 && (raw[length] & 0xc0) == 0x80)
		length--;
	g_autofree char *kept = g_strndup(raw, length);
	g_auto(GStrv) pieces = g_strsplit(g_strchomp(kept), "\t", -1);
	GString *text = g_string_new(NULL);
	for (char **piece = pieces; *piece; piece++)
		printable_append(g_string_append(text, piece == pieces ? "" : "\t"), *piece);
	return g_string_free(g_string_append(text, raw[length] ? "..." : ""), FALSE);
}

/* One note stands for all that are missing for one reason. */
static void note_missing(const struct annotation *annotation, const struct annotated_source *first,
			 GPtrArray *notes)
{
	guint count = 0;
	for (guint i = 0; i < annotation->sources->len; i++) {
		const struct annotated_source *other = annotation->sources->pdata[i];
		if (other->problem == first->problem && !count++ && other != first)
			return;
	}
	g_autofree char *others =
		count > 1 ? g_strdup_printf(" and %s more", figure_count(count - 1).text) : NULL;
	g_ptr_array_add(notes, g_strdup_printf("cannot show %.4096s%s: %s", first->file,
					       others ?: "", first->problem));
}

GPtrArray *annotation_list_notes(const struct annotation *annotation)
{
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < annotation->notes->len; i++)
		g_ptr_array_add(notes, g_strdup(annotation->notes->pdata[i]));
	for (guint i = 0; i < annotation->sources->len; i++) {
		const struct annotated_source *source = annotation->sources->pdata[i];
		if (source->has_changed)
			g_ptr_array_add(notes, g_strdup_printf("%s %s", source->found->path,
							       source->problem));
		else if (source->problem)
			note_missing(annotation, source, notes);
	}
	if (annotation->lines->len || (notes->len && !annotation->instructions->len))
		return notes;
	uint32_t kind = profile_function(annotation->profile, annotation->function)->kind;
	const char *lack = annotation->instructions->len
				   ? "its file has no debug information, and so no lines.\n"
				     "Build with -g, install its debug package, or give --symbols."
			   : kind == PROFD__V1__FRAME_KIND__FRAME_KIND_KERNEL
				   ? "the kernel's functions are known only by name.\n"
				     "Annotate the function that has called the kernel."
				   : "the recording has no lines of this function, and no file "
				     "holds its code.\n"
				     "Annotate one of its callers.";
	g_ptr_array_add(notes, g_strdup(lack));
	return notes;
}
