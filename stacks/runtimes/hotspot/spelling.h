/* Turns the names in a class file into those that people read. All input is untrusted. */
#pragma once

#include <glib.h>

#include "base/byte_reader.h"

/* Appends modified UTF-8 as UTF-8. A NUL or half a surrogate pair becomes U+FFFD. False for bytes
 * that no class file may hold; but with @is_cut, the last character may be incomplete. */
bool java_append_text(GString *text, struct bytes bytes, bool is_cut);

/* "a/B$C" is appended as a.B$C. The address and the serial number in the name of a lambda or
 * another hidden class are left out, since they differ in each run. */
void java_append_class(GString *text, const char *name, size_t length);

bool java_is_hidden_class(const char *name, size_t length);

/* Turns "'plugin' @5e91993f" into plugin, and "a.b.Loader @5e91993f" into a.b.Loader. The JVM's own
 * loaders have no such number; they become empty, and give false. */
bool java_tidy_loader(GString *text);

/* "(I[La/B;)V" is appended as (int, a.B[]). False if it is no method's descriptor. With @is_cut,
 * "..." stands for the rest. */
bool java_append_parameters(GString *text, const char *descriptor, bool is_cut);
