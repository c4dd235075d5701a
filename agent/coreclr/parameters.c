/* Reads a signature as ECMA-335 defines it, in partition II, section 23.2. */
#include "agent/coreclr/parameters.h"

#include <stdio.h>

#define NESTING_LIMIT 8
#define RANK_LIMIT 32
#define IS_GENERIC 0x10
#define TYPE_DEFINITIONS 0x02000000
#define TYPE_REFERENCES 0x01000000

enum element {
	POINTER = 0x0f,
	REFERENCE = 0x10,
	VALUE_TYPE = 0x11,
	CLASS = 0x12,
	TYPE_VARIABLE = 0x13,
	ARRAY = 0x14,
	INSTANCE = 0x15,
	VECTOR = 0x1d,
	METHOD_VARIABLE = 0x1e,
	REQUIRED_MODIFIER = 0x1f,
	OPTIONAL_MODIFIER = 0x20,
};

static const char *const primitives[] = {
	[0x01] = "void",	   [0x02] = "bool",   [0x03] = "wchar",		 [0x04] = "int8",
	[0x05] = "unsigned int8",  [0x06] = "int16",  [0x07] = "unsigned int16", [0x08] = "int32",
	[0x09] = "unsigned int32", [0x0a] = "int64",  [0x0b] = "unsigned int64", [0x0c] = "float32",
	[0x0d] = "float64",	   [0x0e] = "string", [0x16] = "refany",	 [0x18] = "int",
	[0x19] = "unsigned int",   [0x1c] = "object",
};

struct reader {
	struct name *name;
	struct com *metadata;
	const uint8_t *at, *end;
};

/* The first bits say whether it takes one, two or four bytes. 0 past the end. */
static uint32_t take_number(struct reader *reader)
{
	if (reader->at == reader->end)
		return 0;
	uint32_t number = *reader->at++;
	unsigned more = number >= 0xc0 ? 3 : number >= 0x80;
	for (number &= more ? 0x3f : 0x7f; more && reader->at < reader->end; more--)
		number = number << 8 | *reader->at++;
	return number;
}

static bool add_token(struct reader *reader)
{
	uint32_t coded = take_number(reader);
	return coded % 4 < 2 &&
	       name_add_type(reader->name, reader->metadata,
			     coded / 4 | (coded % 4 ? TYPE_REFERENCES : TYPE_DEFINITIONS));
}

static bool add_shape(struct reader *reader)
{
	uint32_t rank = take_number(reader);
	/* The sizes, and then the lower bounds. */
	for (int list = 0; list < 2; list++)
		for (uint32_t left = take_number(reader); left && reader->at < reader->end; left--)
			take_number(reader);
	name_add(reader->name, "[");
	for (uint32_t i = 1; i < rank && i < RANK_LIMIT; i++)
		name_add(reader->name, ",");
	name_add(reader->name, "]");
	return true;
}

static bool add_type(struct reader *reader, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): NESTING_LIMIT bounds it. */
static bool add_list(struct reader *reader, uint32_t count, const char *open, const char *close,
		     unsigned depth)
{
	name_add(reader->name, open);
	bool is_read = true;
	for (uint32_t i = 0; i < count && is_read; i++) {
		name_add(reader->name, i ? ", " : "");
		is_read = add_type(reader, depth + 1);
	}
	name_add(reader->name, is_read ? "" : "...");
	name_add(reader->name, close);
	return is_read;
}

/* NOLINTNEXTLINE(misc-no-recursion): NESTING_LIMIT bounds it. */
static bool add_type(struct reader *reader, unsigned depth)
{
	uint32_t element = depth < NESTING_LIMIT ? take_number(reader) : 0;
	char text[16];
	switch (element) {
	case POINTER:
	case REFERENCE:
	case VECTOR:
		if (!add_type(reader, depth + 1))
			return false;
		name_add(reader->name, element == VECTOR ? "[]" : element == POINTER ? "*" : "&");
		return true;
	case VALUE_TYPE:
	case CLASS:
		return add_token(reader);
	case TYPE_VARIABLE:
	case METHOD_VARIABLE:
		snprintf(text, sizeof(text), "%s%u", element == TYPE_VARIABLE ? "!" : "!!",
			 take_number(reader));
		name_add(reader->name, text);
		return true;
	case ARRAY:
		return add_type(reader, depth + 1) && add_shape(reader);
	case INSTANCE:
		return add_type(reader, depth + 1) &&
		       add_list(reader, take_number(reader), "<", ">", depth);
	case REQUIRED_MODIFIER:
	case OPTIONAL_MODIFIER:
		take_number(reader);
		return add_type(reader, depth + 1);
	default:
		if (element >= sizeof(primitives) / sizeof(*primitives) || !primitives[element])
			return false;
		name_add(reader->name, primitives[element]);
		return true;
	}
}

void name_add_parameters(struct name *name, struct com *metadata, const uint8_t *signature,
			 uint32_t size, bool is_conversion)
{
	struct reader reader = { name, metadata, signature, signature + size };
	if (take_number(&reader) & IS_GENERIC)
		take_number(&reader);
	uint32_t count = take_number(&reader);
	/* The result's type comes first. */
	struct reader result = reader;
	size_t length = name->length;
	bool is_read = add_type(&reader, 0);
	name->text[name->length = length] = '\0';
	if (is_read && add_list(&reader, count, "(", ")", 0) && is_conversion) {
		name_add(name, ": ");
		add_type(&result, 0);
	}
}
