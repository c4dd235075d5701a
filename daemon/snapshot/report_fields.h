/* Reads a report's JSON, in which anything may be missing or of the wrong type. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

static inline json_object *field(json_object *object, const char *key, json_type type)
{
	json_object *value = json_object_object_get(object, key);
	return json_object_is_type(value, type) ? value : NULL;
}

/* NULL where there is none. */
static inline const char *field_text(json_object *object, const char *key)
{
	return json_object_get_string(field(object, key, json_type_string));
}

static inline int64_t field_number(json_object *object, const char *key)
{
	return json_object_get_int64(field(object, key, json_type_int));
}

static inline bool field_flag(json_object *object, const char *key)
{
	return json_object_get_boolean(field(object, key, json_type_boolean));
}

static inline size_t field_count(json_object *object, const char *key)
{
	json_object *array = field(object, key, json_type_array);
	return array ? json_object_array_length(array) : 0;
}

static inline json_object *field_item(json_object *object, const char *key, size_t index)
{
	json_object *array = field(object, key, json_type_array);
	return array ? json_object_array_get_idx(array, index) : NULL;
}
