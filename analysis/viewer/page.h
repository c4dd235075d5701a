/* The viewer: one HTML file that holds its script, its style and the profile. */
#pragma once

#include "analysis/output/encoder.h"
#include "analysis/profile/comparison.h"

/* @profile is timed. */
void page_write(const struct profile *profile, struct encoder *encoder);
/* @lengths is the command's warning of sides that differ in length, or NULL. */
void page_write_comparison(const struct comparison *comparison, bool includes_arguments,
			   const char *lengths, struct encoder *encoder);
