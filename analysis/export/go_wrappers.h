/* The functions that Go's compiler generates around others, which Go's own profiles leave out.
 * `go build -pgo` would take a call through (*T).M, the wrapper of T.M, to mean that an interface
 * holds a pointer, and optimise for the wrong type. */
#pragma once

#include "analysis/profile/profile.h"

bool is_go_wrapper(const struct profile *profile, const struct profile_line *line);

/* By frame: whether it is a wrapper with nothing inlined. To be freed. */
bool *go_wrappers_find(const struct profile *profile);
