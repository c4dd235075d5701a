/* Gathers the pieces of code that hold a function's sites: its body, its cold part, and its copies
 * in the functions that it was inlined into. */
#include <stdlib.h>

#include "analysis/annotation/annotator.h"
#include "analysis/profile/order.h"

#define MOST_NOTES 10

struct part {
	const struct found_code *code;
	/* All of the code is the annotated function's. */
	bool is_host;
	/* Of struct hit. */
	GArray *hits;
};

struct hit {
	uint64_t address;
	uint32_t site;
};

static void free_part(void *data)
{
	struct part *part = data;
	g_array_unref(part->hits);
	g_free(part);
}

static uint32_t frame_of(const struct annotation *annotation, uint32_t site)
{
	return g_array_index(annotation->sites, struct annotation_site, site).frame;
}

static const struct found_code *find_code(struct annotation *annotation, uint32_t frame_id)
{
	const struct profile_frame *frame = profile_frame(annotation->profile, frame_id);
	struct code_finder *finder = annotation->annotator->finder;
	struct code_origin origin = annotator_origin(annotation->annotator, frame_id);
	/* Another tool's addresses may count from anywhere. */
	if (!origin.is_native || !frame->mapping || annotation->annotator->recording->foreign)
		return NULL;
	const char *problem = "the recording could not read it, and so has no addresses in it.\n"
			      "`profd report` gives the cause.";
	const struct found_code *code =
		profile_mapping(annotation->profile, frame->mapping)->problem
			? NULL
			: finder->find_code(finder, &origin, frame->offset, &problem);
	if (!code && annotation->notes->len < MOST_NOTES)
		annotation_add_note(annotation,
				    g_strdup_printf("cannot show the instructions of %.4096s: %s",
						    origin.path, problem));
	return code;
}

static int compare_with_instruction(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct found_instruction *found = element;
	return address < found->address ? -1 : address - found->address >= found->size;
}

/* --hide can take away the function that another was inlined into, so the file has a say too. */
static bool is_host(const struct annotation *annotation, const struct profile_frame *frame,
		    const struct found_code *code)
{
	if (frame->lines[frame->line_count - 1].function != annotation->function)
		return false;
	const struct found_instruction *found =
		bsearch(&frame->offset, code->instructions->data, code->instructions->len,
			sizeof(*found), compare_with_instruction);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct code_place));
	if (found)
		places_of_instruction(annotation, found, false, places);
	return !found || !places->len || places->len == found->line_count;
}

static int compare_parts(const void *first, const void *second)
{
	const struct part *a = *(struct part *const *)first, *b = *(struct part *const *)second;
	return COMPARE(b->hits->len, a->hits->len);
}

/* The one with the most sites first. */
static GPtrArray *find_parts(struct annotation *annotation)
{
	GPtrArray *parts = g_ptr_array_new_with_free_func(free_part);
	g_autoptr(GHashTable) by_code = g_hash_table_new(NULL, NULL);
	for (uint32_t site = 0; site < annotation->sites->len; site++) {
		const struct found_code *code = find_code(annotation, frame_of(annotation, site));
		if (!code)
			continue;
		struct part *part = g_hash_table_lookup(by_code, code);
		if (!part) {
			part = g_new(struct part, 1);
			*part = (struct part){ code, false,
					       g_array_new(FALSE, FALSE, sizeof(struct hit)) };
			g_hash_table_insert(by_code, (void *)code, part);
			g_ptr_array_add(parts, part);
		}
		const struct profile_frame *frame =
			profile_frame(annotation->profile, frame_of(annotation, site));
		part->is_host |= is_host(annotation, frame, code);
		g_array_append_val(part->hits, ((struct hit){ frame->offset, site }));
	}
	g_ptr_array_sort(parts, compare_parts);
	return parts;
}

static bool is_same_place(const struct code_place *a, const struct code_place *b)
{
	return a->line == b->line && g_str_equal(a->file, b->file) &&
	       g_strcmp0(a->function, b->function) == 0;
}

/* @last is the one before it in the listing, or NULL at the start of a part. */
static void give_cells(struct annotation *annotation, struct annotated_instruction *instruction,
		       const struct annotated_instruction *last, bool is_inlined)
{
	bool continues = last && is_same_place(&last->own, &instruction->own);
	instruction->cell = annotation_add_cell(annotation);
	instruction->own_cell = continues && (is_inlined || !last->inlined_cell)
					? last->own_cell
					: annotation_add_cell(annotation);
	if (is_inlined)
		instruction->inlined_cell =
			continues && last->inlined_cell &&
					is_same_place(&last->innermost, &instruction->innermost)
				? last->inlined_cell
				: annotation_add_cell(annotation);
}

static int compare_hits(const void *first, const void *second)
{
	const struct hit *a = first, *b = second;
	return COMPARE(a->address, b->address);
}

static void add_part(struct annotation *annotation, const struct part *part,
		     uint32_t *instruction_of_site)
{
	g_array_sort(part->hits, compare_hits);
	const struct hit *hit = (struct hit *)part->hits->data, *end = hit + part->hits->len;
	uint32_t frame = frame_of(annotation, hit->site);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct code_place));
	struct annotated_instruction last = { 0 };
	for (guint i = 0; i < part->code->instructions->len; i++) {
		const struct found_instruction *found =
			&g_array_index(part->code->instructions, struct found_instruction, i);
		uint64_t next = found->address + found->size;
		places_of_instruction(annotation, found, part->is_host, places);
		/* The recording may have had a debug file that is not here. */
		if (hit < end && hit->address < next && !places_have_line(places))
			places_of_frame(annotation, frame_of(annotation, hit->site), places);
		if (!places->len)
			continue;
		struct annotated_instruction instruction = {
			.found = found,
			.own = g_array_index(places, struct code_place, places->len - 1),
			.innermost = g_array_index(places, struct code_place, 0),
			.frame = frame,
			.host = part->is_host ? NULL : found->lines[found->line_count - 1].function,
			.starts_part = !last.found,
			.follows_other_code = last.found && last.found + 1 != found,
		};
		give_cells(annotation, &instruction, last.found ? &last : NULL, places->len > 1);
		last = instruction;
		g_array_append_val(annotation->instructions, instruction);
		for (; hit < end && hit->address < next; hit++)
			instruction_of_site[hit->site] = annotation->instructions->len;
	}
}

uint32_t *annotation_add_instructions(struct annotation *annotation)
{
	uint32_t *instruction_of_site = g_new0(uint32_t, annotation->sites->len + 1);
	g_autoptr(GPtrArray) parts = find_parts(annotation);
	for (guint i = 0; i < parts->len; i++)
		add_part(annotation, parts->pdata[i], instruction_of_site);
	return instruction_of_site;
}
