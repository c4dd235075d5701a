/* Short ways to fill a JSON object. */
#pragma once

#include <errno.h>
#include <json.h>
#include <stdint.h>
#include <stdio.h>

#include "base/text/fatal.h"

/* Unlike GLib, json-c returns when it gets no memory. */
static inline json_object *allocated(json_object *object)
{
	if (!object)
		exit_for_lack_of_memory();
	return object;
}

static inline json_object *set_child(json_object *object, const char *key, json_object *child)
{
	if (json_object_object_add(allocated(object), key, child) != 0)
		exit_for_lack_of_memory();
	return child;
}

static inline void set_text(json_object *object, const char *key, const char *text)
{
	set_child(object, key, allocated(json_object_new_string(text)));
}

static inline void set_number(json_object *object, const char *key, uint64_t number)
{
	set_child(object, key, allocated(json_object_new_uint64(number)));
}

static inline void set_real(json_object *object, const char *key, double number)
{
	set_child(object, key, allocated(json_object_new_double(number)));
}

static inline void set_share(json_object *object, const char *key, double part, double whole)
{
	set_real(object, key, whole > 0 ? part / whole : 0);
}

static inline json_object *add_row(json_object *array)
{
	json_object *row = allocated(json_object_new_object());
	if (json_object_array_add(allocated(array), row) != 0)
		exit_for_lack_of_memory();
	return row;
}

static inline void print_and_free(json_object *object, FILE *to)
{
	int style =
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	/* It leaves out what it found no room for, and only errno tells. */
	errno = 0;
	const char *text = json_object_to_json_string_ext(object, style);
	if (!text || errno == ENOMEM)
		exit_for_lack_of_memory();
	fprintf(to, "%s\n", text);
	json_object_put(object);
}
