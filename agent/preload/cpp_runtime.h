/* C++'s runtime, where the program began without one. */
#pragma once

/* The definition that the code at @caller would be bound to by its own dependencies. A C++ library
 * that a C program loads with RTLD_LOCAL has its runtime only there. Aborts if there is none. */
void *cpp_runtime_find(const void *caller, const char *name);
