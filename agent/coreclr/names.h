/* Names of .NET's things in UTF-8, spelt as in its own stack traces. */
#pragma once

#include <stddef.h>

#include "agent/coreclr/profiler.h"

/* Starts as zeros. What does not fit is cut between two characters. */
struct name {
	size_t length;
	char text[1024];
};

/* All of @text, or none of it. */
void name_add(struct name *name, const char *text);

/* Adds up to @length units of @text, or up to its null. */
void name_add_utf16(struct name *name, const char16_t *text, size_t length);

/* These are false where the runtime does not know the name. */
bool name_add_assembly(struct name *name, clr_id assembly);
/* Its path. */
bool name_add_module(struct name *name, clr_id module);
/* "Space.Outer+Inner<System.Int32>[]" */
bool name_add_class(struct name *name, clr_id class);
/* "Space.List`1", from a definition or a reference. As in the runtime's own signatures, a
 * nested type is without those around it. */
bool name_add_type(struct name *name, struct com *metadata, clr_token type);
/* "Space.Shop.Add", as profd names the frames of that method. An overload has its parameters, and a
 * method of a generic type is "Space.List`1[System.Int32].Add(!0)". */
bool name_add_method(struct name *name, clr_id method, clr_id *module);
