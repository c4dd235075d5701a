/* A profile's rows in the views other than its own, which the page can switch to. */
#pragma once

#include "analysis/profile/profile.h"

/* Returns a frame that stands for no code. */
uint32_t profile_add_marker(struct profile *profile, const char *name);

/* The stack of one frame that stands for those of which @view shows nothing. */
uint32_t profile_add_hidden_stack(struct profile *profile, enum frame_view view);
/* Whether a row of @profile or of its parts has its stacks in all views. */
bool profile_has_views(const struct profile *profile);
/* Makes them known for the other rows too. */
void profile_complete_views(struct profile *profile);
/* By row, to be freed. For a profile that has an unmanaged_stack. */
uint32_t *profile_stacks_in_view(const struct profile *profile, enum frame_view view);
