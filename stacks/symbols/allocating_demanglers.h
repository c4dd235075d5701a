/* libiberty's demanglers for D and Ada. They allocate, so no timer may interrupt them. */
#pragma once

#include <stdbool.h>

/* The function with its parameters, to be freed; or NULL. A symbol that asks for too much memory
 * sets @was_stopped, and up to 1 MiB then stays allocated. */
char *d_demangle(const char *symbol, bool *was_stopped);

/* To be freed; or NULL. Many names of C pass for GNAT's, so the caller must know the language. */
char *gnat_demangle(const char *symbol);
