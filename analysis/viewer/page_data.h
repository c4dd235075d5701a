/* What the page is told, as JSON. page/data.js has the types. */
#pragma once

#include "analysis/output/json_emitter.h"
#include "analysis/profile/comparison.h"

/* The first draws the flame graph. The second has the times, and is read after that. */
void page_data_of_profile(const struct profile *profile, struct json_emitter *sums,
			  struct json_emitter *times);
void page_data_of_comparison(const struct comparison *comparison, const char *lengths,
			     struct json_emitter *sums);

/* Each writes the array "warnings": what a command says on standard error, for a reader who has
 * only its page. None names a file, whose path is the sender's own. */
void page_warnings_of_profile(struct json_emitter *json, const struct profile *profile);
/* @lengths is the command's warning of sides that differ in length, or NULL. */
void page_warnings_of_comparison(struct json_emitter *json, const struct comparison *comparison,
				 const char *lengths);
