/* What a command warns of on standard error, for a reader who has only its page. */
#pragma once

#include "analysis/output/json_emitter.h"
#include "analysis/profile/comparison.h"

/* Each writes the array "warnings". None names a file, whose path is the sender's own. */
void page_warnings_of_profile(struct json_emitter *json, const struct profile *profile);
/* @lengths is the command's warning of sides that differ in length, or NULL. */
void page_warnings_of_comparison(struct json_emitter *json, const struct comparison *comparison,
				 const char *lengths);
