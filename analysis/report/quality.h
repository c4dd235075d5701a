/* Says how far a profile can be trusted. */
#pragma once

#include <stdio.h>

#include "analysis/profile/profile.h"

/* "9,990 samples, 100.00% whole, 98.20% named, 0 lost". */
char *quality_line(const struct profile *profile);
void quality_print_line(const struct profile *profile, const char *lead, FILE *to);
/* A note on the share whose inlined functions are guesses, to be freed; NULL if there is none. The
 * functions below print it after the profile's own. */
char *quality_guess_note(const struct profile *profile);
/* The notes with no heading, for where there is no report around them. */
void quality_print_bare_notes(const struct profile *profile, int indent, FILE *to);

/* Each prints a section after an empty line, or nothing if there is nothing to say. */
void quality_print_notes(const struct profile *profile, uint32_t skipped, FILE *to);
void quality_print_inlining(const struct profile *profile, FILE *to);
void quality_print_losses(const struct profile *profile, FILE *to);
void quality_print_truncation(const struct profile *profile, FILE *to);
void quality_print_unnamed(const struct profile *profile, guint limit, FILE *to);
