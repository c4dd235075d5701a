/* Reads an exception's message from its field, since a profiler cannot run managed code. */
#include "agent/coreclr/crashes.h"

#include <stdatomic.h>
#include <string.h>

#include <profd/crash.h>

#include "agent/coreclr/names.h"

#define MOST_FIELDS 32

/* System.Exception is the last of its ancestors before System.Object. */
static clr_id find_root(clr_id class, clr_id *module, clr_token *row)
{
	clr_id root = 0, own_module, parent;
	clr_token own_row;
	for (uint32_t count;
	     COM_TRY(clr, get_class, class, &own_module, &own_row, &parent, 0, &count, NULL) &&
	     parent;
	     class = parent) {
		root = class;
		*module = own_module;
		*row = own_row;
	}
	return root;
}

/* 0 for none: any object can be thrown. */
static uint32_t find_message_offset(clr_id root, clr_id module, clr_token row)
{
	struct name name = { 0 };
	struct com *metadata;
	if (!name_add_class(&name, root) || strcmp(name.text, "System.Exception") != 0 ||
	    !COM_TRY(clr, get_metadata, module, 0, &(struct guid)METADATA_IMPORT_ID, &metadata))
		return 0;
	clr_token field = 0;
	COM_CALL(metadata, find_field, row, u"_message", NULL, 0, &field);
	COM_CALL(metadata, release);

	struct field_offset fields[MOST_FIELDS];
	uint32_t count, size;
	if (!COM_TRY(clr, get_class_layout, root, fields, MOST_FIELDS, &count, &size))
		return 0;
	for (uint32_t i = 0; i < count && i < MOST_FIELDS; i++)
		if (fields[i].field == field)
			return fields[i].offset;
	return 0;
}

static void add_message(struct name *message, clr_id exception, clr_id class)
{
	static _Atomic clr_id known_root;
	static _Atomic uint32_t message_offset;
	clr_id module = 0;
	clr_token row = 0;
	clr_id root = find_root(class, &module, &row);
	if (!root)
		return;
	if (root != known_root) {
		uint32_t offset = find_message_offset(root, module, row);
		if (!offset)
			return;
		message_offset = offset;
		known_root = root;
	}
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const char *string = *(const char *const *)(exception + message_offset);
	uint32_t room_offset, length_offset, text_offset;
	if (string && COM_TRY(clr, get_string_layout, &room_offset, &length_offset, &text_offset))
		name_add_utf16(message, (const char16_t *)(string + text_offset),
			       *(const uint32_t *)(string + length_offset));
}

void crashes_note_throw(clr_id exception)
{
	clr_id class;
	if (!profd_crash_is_armed() || !COM_TRY(clr, get_class_of_object, exception, &class))
		return;
	struct name type = { 0 }, message = { 0 };
	add_message(&message, exception, class);
	name_add_class(&type, class);
	profd_crash_set_exception(type.text, message.text);
}
