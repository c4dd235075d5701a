/* What a report says of another tool's profile, in place of what only a recording knows. */
#pragma once

#include <stdio.h>

#include "analysis/profile/foreign.h"

/* The lines of the heading for its format, and for its total. */
void foreign_print_origin(const struct profile *profile, FILE *to);
void foreign_print_total(const struct profile *profile, FILE *to);

/* Without "whole" and "lost", of which such a file knows nothing. */
char *foreign_quality_line(const struct profile *profile);

/* Whether a table of modules, or of threads, would have something to tell. */
bool profile_names_modules(const struct profile *profile);
bool profile_names_threads(const struct profile *profile);
