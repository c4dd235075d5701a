/* Tells types by their names, and searches a dict's entries in order, since its hashes are salted.
 */
#include "stacks/runtimes/python/objects.h"

#include "arch/machine.h"
#include "stacks/target/image/elf_file.h"
#include "stacks/target/image/image_source.h"

#define FLAG_INLINE_VALUES (1u << 2)
#define FLAG_MANAGED_DICT (1u << 4)
#define FLAG_HEAP_TYPE (1u << 9)
#define MOST_TYPES 4096
#define MOST_BASES 16
#define MOST_ENTRIES (1u << 16)
#define ENTRIES_IN_A_READ 128
#define LONGEST_TEXT 200
#define LONGEST_KEY 32
#define WORD sizeof(uint64_t)

static const struct {
	const char *name;
	enum object_kind kind;
} built_in_types[] = {
	{ "str", OBJECT_TEXT },
	{ "int", OBJECT_INT },
	{ "dict", OBJECT_DICT },
	{ "set", OBJECT_SET },
	{ "module", OBJECT_MODULE },
	{ "NoneType", OBJECT_NONE },
	{ "coroutine", OBJECT_COROUTINE },
	{ "async_generator", OBJECT_COROUTINE },
	{ "generator", OBJECT_GENERATOR },
	{ "coroutine_wrapper", OBJECT_RELAY },
	{ "async_generator_asend", OBJECT_RELAY },
	{ "async_generator_athrow", OBJECT_RELAY },
	{ "anext_awaitable", OBJECT_RELAY },
};

void python_objects_init(struct python_objects *objects, const struct runtime_file *file,
			 uint64_t bias, struct target_memory *live)
{
	const struct python_task_version *row =
		&python_task_versions[python_row(file->instance.version)];
	*objects = (struct python_objects){
		.instance = file->instance,
		.layout = (const void *)objects->instance.layout,
		.more = row->layout,
		.minor = python_minor(file->instance.version),
		.live = live,
		.types = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	objects->instance.anchor -= bias;
	uint64_t table[PYTHON_DESCRIPTION_ROOM / WORD] = { 0 };
	if (objects->minor >= FIRST_DESCRIBED_PYTHON)
		elf_file_read(image_file(file->image),
			      (struct file_address){ file->instance.anchor }, table, sizeof(table));
	const uint16_t *described = (const uint16_t *)&row->described;
	for (size_t i = 0; i < sizeof(objects->more) / sizeof(*described); i++)
		if (described[i])
			((uint16_t *)&objects->more)[i] = table[described[i] / WORD];
}

void python_objects_clear(struct python_objects *objects)
{
	g_hash_table_unref(objects->types);
}

void python_objects_forget_types(struct python_objects *objects)
{
	g_hash_table_remove_all(objects->types);
}

struct type_name {
	char text[64];
};

static struct type_name name_of(const struct python_objects *objects, uint64_t type)
{
	struct target_memory *live = objects->live;
	struct type_name name = { 0 };
	uint64_t text = python_word(live, type + objects->more.type_name);
	size_t first = MIN(sizeof(name) - 1, SMALLEST_PAGE - text % SMALLEST_PAGE);
	if (text && target_memory_read(live, text, name.text, first) && strlen(name.text) == first)
		live->read(live, text + first, name.text + first, sizeof(name) - 1 - first);
	return g_utf8_validate(name.text, -1, NULL) ? name : (struct type_name){ 0 };
}

/* _asynciomodule.c has no header. A task is a future with more fields, whose order has stayed. */
static void place_task_fields(const struct python_objects *objects, uint64_t type,
			      struct object_type *found)
{
	uint64_t future = python_word(objects->live, type + objects->more.type_base);
	uint64_t start = python_word(objects->live, future + objects->layout->type_basic_size);
	uint64_t size = python_word(objects->live, type + objects->layout->type_basic_size) - start;
	unsigned minor = objects->minor;
	bool is_known = minor >= 14 ? size >= 7 * WORD
				    : size == (minor == 11 || minor == 12 ? 6 : 5) * WORD;
	found->kind = is_known && start < PYTHON_OBJECT_ROOM ? OBJECT_TASK : OBJECT_UNKNOWN_TASK;
	found->task_coroutine = start + (minor >= 13 ? 2 : 1) * WORD;
}

static void classify(const struct python_objects *objects, uint64_t type, struct object_type *found)
{
	struct type_name name = name_of(objects, type);
	const char *dot = strrchr(name.text, '.');
	g_strlcpy(found->name, dot ? dot + 1 : name.text, sizeof(found->name));
	bool is_class =
		python_word(objects->live, type + objects->more.type_flags) & FLAG_HEAP_TYPE;
	for (size_t i = 0; !is_class && i < G_N_ELEMENTS(built_in_types); i++)
		if (g_str_equal(name.text, built_in_types[i].name))
			found->kind = built_in_types[i].kind;
	for (int i = 0; *name.text && i < MOST_BASES; i++) {
		if (g_str_equal(name.text, "_asyncio.Task")) {
			place_task_fields(objects, type, found);
			return;
		}
		/* A subclass of C's may have the name of Python's. */
		if (g_str_equal(name.text, "_asyncio.Future"))
			found->kind = OBJECT_FUTURE;
		else if (g_str_equal(name.text, "Task"))
			found->kind = OBJECT_PYTHON_TASK;
		else if (g_str_equal(name.text, "Future") && !found->kind)
			found->kind = OBJECT_PYTHON_FUTURE;
		type = python_word(objects->live, type + objects->more.type_base);
		name = name_of(objects, type);
	}
}

const struct object_type *python_type_at(struct python_objects *objects, uint64_t type)
{
	static const struct object_type none;
	struct object_type *found = g_hash_table_lookup(objects->types, GSIZE_TO_POINTER(type));
	if (found || !type || g_hash_table_size(objects->types) == MOST_TYPES)
		return found ?: &none;
	found = g_new0(struct object_type, 1);
	classify(objects, type, found);
	g_hash_table_insert(objects->types, GSIZE_TO_POINTER(type), found);
	return found;
}

char *python_text(struct python_objects *objects, struct target_memory *memory, uint64_t text)
{
	const struct python_layout *layout = objects->layout;
	if (python_kind_of(objects, memory, text) != OBJECT_TEXT)
		return NULL;
	/* As in python_measure_part(). */
	uint64_t state = python_word(memory, text + layout->text_state) >> layout->text_kind_bit;
	uint64_t width = state & 8 ? state & 7 : 0;
	uint64_t length = MIN(python_word(memory, text + layout->object_size), LONGEST_TEXT);
	uint8_t bytes[LONGEST_TEXT * sizeof(gunichar)];
	text += state & 16 ? layout->text_ascii_data : layout->text_compact_data;
	if (!width || width > sizeof(gunichar) ||
	    (length && !target_memory_read(memory, text, bytes, length * width)))
		return NULL;
	GString *result = g_string_sized_new(length);
	for (uint64_t i = 0; i < length; i++) {
		gunichar character = 0;
		memcpy(&character, bytes + i * width, width);
		g_string_append_unichar(
			result, character && g_unichar_validate(character) ? character : '?');
	}
	return g_string_free(result, FALSE);
}

static bool is_key(const struct python_layout *layout, struct target_memory *memory, uint64_t text,
		   const char *key)
{
	size_t length = strlen(key);
	char found[LONGEST_KEY];
	return text && length <= sizeof(found) &&
	       python_word(memory, text + layout->object_size) == length &&
	       target_memory_read(memory, text + layout->text_ascii_data, found, length) &&
	       memcmp(found, key, length) == 0;
}

struct entries {
	uint64_t start, count;
	/* Each ends with its key and its value. */
	unsigned words;
};

static struct entries entries_of(const struct python_objects *objects, struct target_memory *memory,
				 uint64_t keys)
{
	const struct python_task_layout *more = &objects->more;
	uint64_t size = python_word(memory, keys + more->keys_size);
	struct entries entries = { keys + more->keys_indices,
				   MIN(python_word(memory, keys + more->keys_count), MOST_ENTRIES),
				   3 };
	if (!more->keys_kind) {
		entries.start += size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4);
		return entries;
	}
	/* From 3.11 the size is a logarithm, and an entry whose key is a str keeps no hash. */
	entries.start += (uint64_t)1 << size % 64;
	entries.words -= (uint8_t)python_word(memory, keys + more->keys_kind) != 0;
	return entries;
}

/* Unless @values is 0, they lie there and not beside their keys. The newest are looked at first. */
static uint64_t find_slot(const struct python_objects *objects, struct target_memory *memory,
			  uint64_t keys, uint64_t values, const char *key)
{
	struct entries entries = entries_of(objects, memory, keys);
	uint64_t words[ENTRIES_IN_A_READ * 3];
	for (uint64_t end = entries.count, first; end; end = first) {
		first = end - MIN(end, ENTRIES_IN_A_READ);
		if (!target_memory_read(memory, entries.start + first * entries.words * WORD, words,
					(end - first) * entries.words * WORD))
			return 0;
		for (uint64_t i = end; i-- > first;)
			if (is_key(objects->layout, memory,
				   words[(i - first + 1) * entries.words - 2], key))
				return values ? values + objects->more.values_start + i * WORD
					      : entries.start +
							((i + 1) * entries.words - 1) * WORD;
	}
	return 0;
}

uint64_t python_dict_slot(struct python_objects *objects, struct target_memory *memory,
			  uint64_t dict, const char *key)
{
	return python_kind_of(objects, memory, dict) == OBJECT_DICT
		       ? find_slot(objects, memory,
				   python_word(memory, dict + objects->more.dict_keys),
				   python_word(memory, dict + objects->more.dict_values), key)
		       : 0;
}

uint64_t python_attribute_slot(struct python_objects *objects, struct target_memory *memory,
			       uint64_t object, const char *name)
{
	const struct python_task_layout *more = &objects->more;
	uint64_t type = python_word(memory, object + objects->layout->object_type);
	uint64_t flags = python_word(memory, type + more->type_flags);
	bool is_managed = more->dict_before && flags & FLAG_MANAGED_DICT;
	uint64_t dict = python_word(
		memory, is_managed ? object - more->dict_before
				   : object + python_word(memory, type + more->type_dict_offset));

	/* Until someone asks for its dict, an object has only values, and its class their keys. */
	uint64_t values = 0;
	if (is_managed && objects->minor == 11 && !dict)
		values = python_word(memory, object - more->dict_before - WORD);
	else if (is_managed && objects->minor == 12 && dict & 1)
		values = dict + 1;
	else if (is_managed && objects->minor >= 13 && !dict && flags & FLAG_INLINE_VALUES)
		values = object + python_word(memory, type + objects->layout->type_basic_size);
	return values ? find_slot(objects, memory,
				  python_word(memory, type + more->type_cached_keys), values, name)
		      : python_dict_slot(objects, memory, dict, name);
}

char *python_task_name(struct python_objects *objects, uint64_t task)
{
	struct target_memory *memory = objects->live;
	const struct object_type *type =
		python_type_at(objects, python_word(memory, task + objects->layout->object_type));
	uint64_t slot = type->kind == OBJECT_TASK
				? task + type->task_coroutine + WORD
				: python_attribute_slot(objects, memory, task, "_name");
	uint64_t name = slot ? python_word(memory, slot) : 0;
	if (!objects->more.int_digits || python_kind_of(objects, memory, name) != OBJECT_INT)
		return python_text(objects, memory, name);
	/* From 3.12 it is only a number until someone asks. That has digits of 30 bits. */
	uint64_t digits = python_word(memory, name + objects->more.int_digits);
	bool has_two = python_word(memory, name + objects->more.int_digits - WORD) >> 3 > 1;
	return g_strdup_printf("Task-%" G_GUINT64_FORMAT,
			       (uint32_t)digits | (has_two ? digits >> 32 << 30 : 0));
}
