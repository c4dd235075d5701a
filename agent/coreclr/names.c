/* Asks the runtime and the modules' metadata for names. */
#include "agent/coreclr/names.h"

#include <string.h>

#include "agent/coreclr/parameters.h"

/* In UTF-16 units. Callbacks run on the program's stacks, so the buffers stay small. */
#define PART_LIMIT 512
#define NESTING_LIMIT 8
#define TYPE_ARGUMENT_LIMIT 16
#define TYPE_DEFINITION_TABLE 2
#define REPLACEMENT_CHARACTER 0xfffd

void name_add(struct name *name, const char *text)
{
	size_t length = strlen(text);
	if (length < sizeof(name->text) - name->length) {
		memcpy(name->text + name->length, text, length + 1);
		name->length += length;
	}
}

/* libc converts only through the locale or through modules that a container may lack. */
static void add_character(struct name *name, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	char bytes[5] = "";
	unsigned tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	for (unsigned i = tail; i; i--, code >>= 6)
		bytes[i] = (char)(0x80 | (code & 0x3f));
	bytes[0] = (char)(leads[tail] | code);
	name_add(name, bytes);
}

void name_add_utf16(struct name *name, const char16_t *text, size_t length)
{
	for (size_t i = 0; i < length && text[i]; i++) {
		uint32_t code = text[i];
		if ((code & 0xfc00) == 0xd800 && i + 1 < length && (text[i + 1] & 0xfc00) == 0xdc00)
			code = 0x10000 + ((code & 0x3ff) << 10) + (text[++i] & 0x3ff);
		add_character(name, (code & ~0x7ffU) == 0xd800 ? REPLACEMENT_CHARACTER : code);
	}
}

bool name_add_assembly(struct name *name, clr_id assembly)
{
	char16_t text[PART_LIMIT];
	uint32_t length;
	if (!COM_TRY(clr, get_assembly, assembly, PART_LIMIT, &length, text, NULL, NULL))
		return false;
	name_add_utf16(name, text, PART_LIMIT);
	return true;
}

bool name_add_module(struct name *name, clr_id module)
{
	char16_t text[sizeof(name->text)];
	uint32_t length;
	if (!COM_TRY(clr, get_module, module, NULL, sizeof(name->text), &length, text, NULL))
		return false;
	name_add_utf16(name, text, sizeof(name->text));
	return true;
}

static struct com *open_metadata(clr_id module)
{
	struct com *metadata = NULL;
	return COM_TRY(clr, get_metadata, module, 0, &(struct guid)METADATA_IMPORT_ID, &metadata)
		       ? metadata
		       : NULL;
}

/* Without @keeps_arity, "List`1" becomes "List". */
static bool add_type(struct name *name, struct com *metadata, clr_token type, bool keeps_arity)
{
	clr_token chain[NESTING_LIMIT] = { type };
	unsigned count = 1;
	while (count < NESTING_LIMIT &&
	       COM_CALL(metadata, get_enclosing_type, chain[count - 1], &chain[count]) == RESULT_OK)
		count++;
	while (count--) {
		char16_t text[PART_LIMIT];
		uint32_t length;
		if (!COM_TRY(metadata, get_type_row, chain[count], text, PART_LIMIT, &length, NULL,
			     NULL))
			return false;
		size_t start = name->length;
		name_add_utf16(name, text, PART_LIMIT);
		const char *arity = keeps_arity ? NULL : strrchr(name->text + start, '`');
		if (arity && !arity[1 + strspn(arity + 1, "0123456789")])
			name->text[name->length = arity - name->text] = '\0';
		name_add(name, count ? "+" : "");
	}
	return true;
}

bool name_add_type(struct name *name, struct com *metadata, clr_token type)
{
	char16_t text[PART_LIMIT];
	uint32_t length;
	if (type >> 24 == TYPE_DEFINITION_TABLE
		    ? !COM_TRY(metadata, get_type_row, type, text, PART_LIMIT, &length, NULL, NULL)
		    : !COM_TRY(metadata, get_type_reference, type, NULL, text, PART_LIMIT, &length))
		return false;
	name_add_utf16(name, text, PART_LIMIT);
	return true;
}

/* "List<A, B>" for a class by itself, and "List`1[A,B]" in a method's name. */
struct spelling {
	bool keeps_arity;
	const char *open, *comma, *close;
};

static const struct spelling as_class = { false, "<", ", ", ">" };
static const struct spelling in_method = { true, "[", ",", "]" };

static bool add_class(struct name *name, clr_id class, const struct spelling *spelling,
		      unsigned depth)
{
	if (depth == NESTING_LIMIT)
		return false;
	int32_t element_type;
	clr_id element = 0;
	uint32_t rank;
	if (COM_CALL(clr, get_array_shape, class, &element_type, &element, &rank) == RESULT_OK) {
		if (!element || !add_class(name, element, spelling, depth + 1))
			name_add(name, "?");
		name_add(name, "[");
		for (; rank > 1; rank--)
			name_add(name, ",");
		name_add(name, "]");
		return true;
	}

	clr_id module, arguments[TYPE_ARGUMENT_LIMIT];
	clr_token type;
	uint32_t count = 0;
	if (!COM_TRY(clr, get_class, class, &module, &type, NULL, TYPE_ARGUMENT_LIMIT, &count,
		     arguments))
		return false;
	struct com *metadata = open_metadata(module);
	if (!metadata)
		return false;
	bool is_named = add_type(name, metadata, type, spelling->keeps_arity || !count);
	COM_CALL(metadata, release);
	for (uint32_t i = 0; i < count && i < TYPE_ARGUMENT_LIMIT; i++) {
		name_add(name, i ? spelling->comma : spelling->open);
		if (!add_class(name, arguments[i], spelling, depth + 1))
			name_add(name, "?");
	}
	name_add(name, count ? spelling->close : "");
	return is_named;
}

bool name_add_class(struct name *name, clr_id class)
{
	return add_class(name, class, &as_class, 0);
}

static bool add_dynamic_method(struct name *name, clr_id method, clr_id *module)
{
	char16_t text[PART_LIMIT];
	uint32_t length;
	if (!COM_TRY(clr, get_dynamic_method, method, module, NULL, NULL, PART_LIMIT, &length,
		     text))
		return false;
	name_add_utf16(name, text, PART_LIMIT);
	return true;
}

static bool is_overloaded(struct com *metadata, clr_token type, const char16_t *method)
{
	void *cursor = NULL;
	clr_token rows[2];
	uint32_t count = 0;
	COM_CALL(metadata, list_methods_named, &cursor, type, method, rows, 2, &count);
	COM_CALL(metadata, close_list, cursor);
	return count > 1;
}

/* The instance of a generic type that holds @method, or 0. Shared code has one of System.__Canon.
 */
static clr_id generic_owner(clr_id method)
{
	clr_id class = 0;
	uint32_t count = 0;
	if (COM_TRY(clr, get_method_instance, method, 0, &class, NULL, NULL, 0, NULL, NULL) &&
	    class)
		COM_CALL(clr, get_class, class, NULL, NULL, NULL, 0, &count, NULL);
	return count ? class : 0;
}

bool name_add_method(struct name *name, clr_id method, clr_id *module)
{
	int32_t is_dynamic = false;
	if (COM_TRY(clr, is_dynamic_method, method, &is_dynamic) && is_dynamic)
		return add_dynamic_method(name, method, module);

	clr_token row, type;
	struct com *metadata = COM_TRY(clr, get_method, method, NULL, module, &row)
				       ? open_metadata(*module)
				       : NULL;
	if (!metadata)
		return false;
	char16_t text[PART_LIMIT];
	uint32_t length, size;
	const uint8_t *signature;
	clr_id owner = generic_owner(method);
	bool is_named = COM_TRY(metadata, get_method_row, row, &type, text, PART_LIMIT, &length,
				NULL, &signature, &size, NULL, NULL) &&
			(owner ? add_class(name, owner, &in_method, 0)
			       : add_type(name, metadata, type, true));
	if (is_named) {
		name_add(name, ".");
		const char *own_name = name->text + name->length;
		name_add_utf16(name, text, PART_LIMIT);
		bool is_conversion =
			!strcmp(own_name, "op_Implicit") || !strcmp(own_name, "op_Explicit");
		if (owner || is_overloaded(metadata, type, text))
			name_add_parameters(name, metadata, signature, size, is_conversion);
	}
	COM_CALL(metadata, release);
	return is_named;
}
