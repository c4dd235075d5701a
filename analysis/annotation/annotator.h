/* What the files that build an annotation share. */
#pragma once

#include "analysis/annotation/annotation.h"

struct annotator {
	const struct profile *recording, *profile;
	struct code_finder *finder;
	/* By frame: a thread that has been there, or 0. */
	uint32_t *threads;
};

struct code_origin annotator_origin(const struct annotator *annotator, uint32_t frame);

/* Takes @text, and drops it if the annotation has that note. */
void annotation_add_note(struct annotation *annotation, char *text);

/* Each sets @places, of struct code_place, from the innermost out to the annotated function; or
 * empties it where that is not there. With @is_host, the function is the outermost in any case. */
void places_of_frame(const struct annotation *annotation, uint32_t frame, GArray *places);
void places_of_instruction(const struct annotation *annotation,
			   const struct found_instruction *instruction, bool is_host,
			   GArray *places);

static inline bool places_have_line(const GArray *places)
{
	for (guint i = 0; i < places->len; i++)
		if (g_array_index(places, struct code_place, i).line)
			return true;
	return false;
}

/* The two steps after the sites. The first returns, by site, its instruction counted from 1, or
 * 0. That is to be freed. */
uint32_t *annotation_add_instructions(struct annotation *annotation);
void annotation_add_lines(struct annotation *annotation, const uint32_t *instruction_of_site);
