/* The names and signatures of .NET's methods, spelt alike whichever source they come from. */
#pragma once

#include "stacks/runtimes/jit/name.h"

/* From the three texts of the runtime's events. */
struct jit_name dotnet_name_of(const char *type, const char *method, const char *signature);

/* From a perf map or a jitdump. Both texts are NULL for what is not a method. */
struct jit_name dotnet_name_in_map(const char *line);
