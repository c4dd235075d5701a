/* The tables in which a running HotSpot describes its own types to debuggers. */
#pragma once

#include "stacks/runtimes/engine/reader.h"

#define HOTSPOT_FIELDS_SYMBOL "gHotSpotVMStructs"
#define NOT_IN_TABLES (-1)

typedef struct hotspot_tables hotspot_tables;

/* NULL unless @result is LAYOUT_FOUND. All that they answer is the target's word, and untrusted. */
struct hotspot_tables *hotspot_tables_read(const struct engine_target *target,
					   enum layout_search *result);
void hotspot_tables_free(struct hotspot_tables *tables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hotspot_tables, hotspot_tables_free)

/* A field is named "Type::_field". Fields move between types and change their names, so @names may
 * list several with spaces between, of which the first that exists counts. */

/* From 0 to UINT16_MAX, or NOT_IN_TABLES. */
int32_t hotspot_offset(const struct hotspot_tables *tables, const char *names);
int32_t hotspot_size(const struct hotspot_tables *tables, const char *type_names);
/* A field's C++ type, such as "u2"; or NULL. */
const char *hotspot_field_type(const struct hotspot_tables *tables, const char *names);
/* Where the process keeps a static field; or 0. */
uint64_t hotspot_static(const struct hotspot_tables *tables, const char *names);
bool hotspot_constant(const struct hotspot_tables *tables, const char *names, int64_t *value);

typedef void hotspot_static_visitor(void *data, const char *field, uint64_t address);
/* Visits the static fields of @type, in no order. */
void hotspot_each_static(const struct hotspot_tables *tables, const char *type,
			 hotspot_static_visitor *visit, void *data);
