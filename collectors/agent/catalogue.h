/* The events that an agent says it can raise. It may be older or newer than profd. */
#pragma once

#include <glib.h>

#include "agent/abi/layout.h"

#define EVENT_NAME_SIZE 48

/* The ids of the events that this profd knows, as EVENT_name. */
enum event_id {
#define PROFD_EVENT(id, name, ...) EVENT_##name = (id),
#include <profd/catalogue.h>
#undef PROFD_EVENT
};

enum event_role { EVENT_PLAIN, EVENT_ORDERED, EVENT_WITH_STACK, EVENT_KEEP, EVENT_FORGET };

enum field_kind {
	FIELD_NUMBER,
	FIELD_BYTES,
	FIELD_INTEGER,
	FIELD_REAL,
	FIELD_DURATION,
	FIELD_ADDRESS,
	FIELD_HANDLE,
	/* From here on, the field's word is the size of bytes that follow. */
	FIELD_ARRAY,
	FIELD_STRING,
	FIELD_NAME,
	FIELD_SYMBOL,
};

struct event_field {
	enum field_kind kind;
	char name[EVENT_NAME_SIZE];
	/* As the catalogue spells it. For a handle, the space in which it is named. */
	char type[EVENT_NAME_SIZE];
};

/* Names hold only lower-case letters, digits and underscores. */
struct event_type {
	uint16_t id;
	uint8_t field_count;
	/* Plain, and no more than a word for each field, none of them a duration. */
	bool is_simple;
	enum event_role role;
	char name[EVENT_NAME_SIZE];
	char group[EVENT_NAME_SIZE];
	struct event_field fields[ABI_FIELD_LIMIT];
};

/* Immutable, and counted by references. */
typedef struct catalogue {
	/* By id; NULL where there is none. */
	struct event_type *types[1 << ABI_STAMP_SHIFT];
} catalogue;

/* The one that profd was built with. */
struct catalogue *catalogue_new_own(void);

/* From an agent's schema, which must agree with @own on every id that both know. NULL if it is
 * false. Where it is the same, that is @own again. */
struct catalogue *catalogue_parse(struct catalogue *own, const char *schema, size_t size);

struct catalogue *catalogue_ref(struct catalogue *catalogue);
void catalogue_unref(struct catalogue *catalogue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(catalogue, catalogue_unref)
