/* One function of a profile, line by line and instruction by instruction.
 *
 * A site is a frame of the profile that lies in the function, or in code inlined into it. Each line
 * and instruction has a cell for its weights, and each site lists the cells that its samples count
 * for. So the page can weigh them itself, under its own filters. */
#pragma once

#include "analysis/annotation/code_finder.h"
#include "analysis/profile/profile.h"

struct annotation_cell {
	uint64_t self, total;
	/* The last stack that counted, so that a recursion counts once. */
	uint32_t last_stack;
	/* A site counts for it; and of a line, that it is a site's innermost. */
	bool has_site, is_innermost;
};

/* The line, the instruction, and the run of instructions around that. */
#define SELF_CELL_COUNT 3

struct annotation_site {
	uint32_t frame;
	/* For a stack that ends here. Any may be 0, which is no cell. */
	uint32_t self_cells[SELF_CELL_COUNT];
	/* For any stack that holds it: a run of the annotation's total_cells. */
	uint32_t first_total_cell, total_cell_count;
};

struct code_place {
	/* The one that was inlined here; NULL in the annotated function's own text. */
	const char *function;
	/* Empty and 0 where unknown. */
	const char *file;
	uint32_t line, start_line;
};

struct annotated_line {
	struct code_place place;
	/* Lines of one function and file have the same group. */
	uint32_t group, cell;
	/* A site that tells which build the file belongs to. */
	uint32_t frame;
};

struct annotated_instruction {
	const struct found_instruction *found;
	/* The function's own line, and the innermost one. They differ in inlined code. */
	struct code_place own, innermost;
	/* The second and third are those of the runs of instructions that share these places. The
	 * third is 0 but in inlined code. */
	uint32_t cell, own_cell, inlined_cell;
	uint32_t frame;
	/* The function that this copy was inlined into, or NULL. */
	const char *host;
	/* It is the first of a piece of code; or its host's own code lies just before it. */
	bool starts_part, follows_other_code;
};

struct annotated_source {
	const char *file;
	const struct found_source *found;
	/* Set where it is missing or has changed, as in struct found_source. */
	const char *problem;
	bool has_changed;
};

typedef struct annotator annotator;

typedef struct annotation {
	struct annotator *annotator;
	const struct profile *profile;
	uint32_t function;
	GArray *cells, *sites, *total_cells;
	/* The function's own lines in order, then those of inlined functions that have a site. */
	GArray *lines;
	GArray *instructions;
	/* Of struct annotated_source: those that were asked for so far; and the same by file. */
	GPtrArray *sources;
	GHashTable *source_of_file;
	/* Why some instructions are missing, and the like. */
	GPtrArray *notes;

	/* Set by annotation_weigh(): in its own and inlined code, and with its callees. */
	bool is_weighed;
	struct amount self, total;
} annotation;

/* For the functions of @profile, which is @recording or one of its parts. Borrows all three. */
struct annotator *annotator_new(const struct profile *recording, const struct profile *profile,
				struct code_finder *finder);
void annotator_free(struct annotator *annotator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annotator, annotator_free)

/* Must not outlive @annotator. */
struct annotation *annotation_new(struct annotator *annotator, uint32_t function);
void annotation_free(struct annotation *annotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(annotation, annotation_free)

/* Fills the cells from the profile's rows. */
void annotation_weigh(struct annotation *annotation);

static inline struct annotation_cell *annotation_cell(const struct annotation *annotation,
						      uint32_t id)
{
	return &g_array_index(annotation->cells, struct annotation_cell, id);
}

uint32_t annotation_add_cell(struct annotation *annotation);

/* Looks for the file of @place at the first call. NULL where that has no file. */
const struct annotated_source *annotation_source(struct annotation *annotation,
						 const struct code_place *place, uint32_t frame);

/* The text of that line, to be freed: printable but for tabs, and empty where there is none. */
char *annotation_line_text(struct annotation *annotation, const struct code_place *place,
			   uint32_t frame);

/* Its notes, and those on the sources that were asked for: each a cause and a cure. */
GPtrArray *annotation_list_notes(const struct annotation *annotation);
