/* The versions of CPython that profd can read. */
#pragma once

#include "stacks/runtimes/python/layout.h"

extern const struct python_version python_versions[PYTHON_VERSIONS];

/* The row of @version, or 0. A build must describe itself if, and only if, its version does. */
static inline const struct python_version *python_find_version(uint16_t version, bool is_described)
{
	uint32_t row = python_row(version);
	if (row >= PYTHON_VERSIONS || python_versions[row].version != version ||
	    is_described != (python_minor(version) >= FIRST_DESCRIBED_PYTHON))
		return 0;
	return &python_versions[row];
}
