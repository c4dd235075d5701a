/* Parses a schema: a line "ID NAME GROUP ROLE TYPE:FIELD..." for each event. */
#include "collectors/agent/catalogue.h"

#include <string.h>

#include "agent/abi/schema.h"

#define LEADING_WORDS 4

struct spelling {
	const char *prefix;
	int value;
};

/* Matched as prefixes: a later type or role that changes a record's layout begins like its kin. */
static const struct spelling kinds[] = {
	{ "number", FIELD_NUMBER },	{ "count", FIELD_NUMBER },    { "bytes", FIELD_BYTES },
	{ "integer", FIELD_INTEGER },	{ "real", FIELD_REAL },	      { "code", FIELD_ADDRESS },
	{ "duration", FIELD_DURATION }, { "address", FIELD_ADDRESS }, { "array", FIELD_ARRAY },
	{ "string", FIELD_STRING },	{ "name", FIELD_NAME },	      { "symbol", FIELD_SYMBOL },
	{ "", FIELD_HANDLE },
};

static const struct spelling roles[] = {
	{ "plain", EVENT_PLAIN },   { "stack", EVENT_WITH_STACK }, { "keep", EVENT_KEEP },
	{ "forget", EVENT_FORGET }, { "", EVENT_ORDERED },
};

static int look_up(const struct spelling *spelling, const char *word)
{
	while (!g_str_has_prefix(word, spelling->prefix))
		spelling++;
	return spelling->value;
}

static bool copy_name(char to[EVENT_NAME_SIZE], const char *word)
{
	return *word && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_")] &&
	       g_strlcpy(to, word, EVENT_NAME_SIZE) < EVENT_NAME_SIZE;
}

static bool parse_field(struct event_field *field, char *word)
{
	char *colon = strchr(word, ':');
	if (!colon)
		return false;
	*colon = '\0';
	field->kind = look_up(kinds, word);
	return copy_name(field->type, word) && copy_name(field->name, colon + 1);
}

static bool parse_line(struct event_type *type, const char *line)
{
	g_auto(GStrv) words = g_strsplit(line, " ", LEADING_WORDS + ABI_FIELD_LIMIT);
	guint count = g_strv_length(words);
	guint64 id;
	if (count < LEADING_WORDS ||
	    !g_ascii_string_to_unsigned(words[0], 10, 0, ABI_EVENT_LIMIT - 1, &id, NULL) ||
	    !copy_name(type->name, words[1]) || !copy_name(type->group, words[2]))
		return false;
	type->id = id;
	type->role = look_up(roles, words[3]);
	type->field_count = count - LEADING_WORDS;
	type->is_simple = type->role == EVENT_PLAIN;
	for (unsigned i = 0; i < type->field_count; i++) {
		struct event_field *field = &type->fields[i];
		if (!parse_field(field, words[LEADING_WORDS + i]))
			return false;
		if (field->kind >= FIELD_ARRAY || field->kind == FIELD_DURATION)
			type->is_simple = false;
	}
	return true;
}

static struct catalogue *parse(const struct catalogue *own, const char *schema, size_t size)
{
	g_autoptr(catalogue) parsed = g_rc_box_new0(struct catalogue);
	g_autofree char *text = g_strndup(schema, size);
	char *rest = NULL;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		g_autofree struct event_type *type = g_new0(struct event_type, 1);
		if (!parse_line(type, line) || parsed->types[type->id])
			return NULL;
		const struct event_type *known = own ? own->types[type->id] : NULL;
		/* Both were zeroed before they were filled. */
		if (known && memcmp((const char *)known, (const char *)type, sizeof(*type)) != 0)
			return NULL;
		unsigned id = type->id;
		parsed->types[id] = g_steal_pointer(&type);
	}
	return g_steal_pointer(&parsed);
}

struct catalogue *catalogue_new_own(void)
{
	return parse(NULL, abi_schema, sizeof(abi_schema) - 1);
}

struct catalogue *catalogue_parse(struct catalogue *own, const char *schema, size_t size)
{
	if (size == sizeof(abi_schema) - 1 && memcmp(schema, abi_schema, size) == 0)
		return catalogue_ref(own);
	return size ? parse(own, schema, size) : NULL;
}

struct catalogue *catalogue_ref(struct catalogue *catalogue)
{
	return g_rc_box_acquire(catalogue);
}

static void clear(void *data)
{
	struct catalogue *catalogue = data;
	for (unsigned id = 0; id < ABI_EVENT_LIMIT; id++)
		g_free(catalogue->types[id]);
}

void catalogue_unref(struct catalogue *catalogue)
{
	g_rc_box_release_full(catalogue, clear);
}
