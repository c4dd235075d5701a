/* The least text that tells functions of one bare name apart. */
#pragma once

#include "daemon/profile/profile.h"

struct namesake {
	struct profile *profile;
	/* It has a signature. */
	struct profile_function *function;
};

/* Sets the name of each struct namesake in @members. They may be of two profiles: then only what
 * differs within a profile is told apart, so that the rest may change from one to the other. */
void distinct_names_give(GArray *members);
