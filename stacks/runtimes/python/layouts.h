/* The versions of CPython that profd can read. */
#pragma once

#include "stacks/runtimes/python/layout.h"

extern const struct python_version python_versions[PYTHON_VERSIONS];
