/* Has Mono count the statements of the chosen methods, and raises the counts by line. */
#pragma once

#include "agent/mono/module.h"

void coverage_start(void);

/* Raises each line's count since the program's start, for methods that never ran too. The calling
 * thread must be one that Mono knows. @ending is a domain that is being unloaded, or NULL. */
void coverage_raise(const MonoDomain *ending);

/* When the program ends: says so if there was nothing to count. */
void coverage_finish(void);
