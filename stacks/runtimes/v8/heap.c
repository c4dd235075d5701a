/* Follows pointers in V8's heap, and remembers them for a second look. */
#include "stacks/runtimes/v8/heap.h"

#include "stacks/runtimes/v8/isolate_count.h"
#include "stacks/runtimes/v8/layout.h"
#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

#define UNREADABLE 1
#define WEAK_BIT 2
/* The types from here on are those of the program's objects, whose maps come and go. */
#define FIRST_PROGRAM_TYPE 1024
#define LARGEST_BYTES (4 << 20)
#define MOST_WORDS (64 << 10)

struct word {
	uint64_t address, value;
};

void v8_heap_layout_read(const struct v8_constants *constants, struct v8_heap_layout *layout)
{
	*layout = (struct v8_heap_layout){
		.scope_type = v8_constant(constants, "type_ScopeInfo__", V8_NO_TYPE),
		.oddball_type = v8_constant(constants, "type_Oddball__", V8_NO_TYPE),
		.bytes_type = v8_constant(constants, "type_ByteArray__", V8_NO_TYPE),
		.trusted_bytes_type = v8_constant(constants, "type_TrustedByteArray__", V8_NO_TYPE),
		.interpreter_data_type =
			v8_constant(constants, "type_InterpreterData__", V8_NO_TYPE),
		.shared_flags = v8_constant(constants, "class_SharedFunctionInfo__flags__", 0),
		/* V8 10 does not export these two. */
		.data_literals = v8_constant(constants, "DeoptimizationDataLiteralArrayIndex", 2),
		.data_inlinings =
			v8_constant(constants, "DeoptimizationDataInliningPositionsIndex", 7),
	};
}

static uint64_t read_word(const struct v8_heap *heap, uint64_t address)
{
	uint64_t word;
	return target_memory_read(heap->target->memory, address, &word, sizeof(word)) ? word
										      : UNREADABLE;
}

void v8_heap_begin(struct v8_heap *heap)
{
	g_array_set_size(heap->words, 0);
}

bool v8_heap_is_unchanged(struct v8_heap *heap)
{
	engine_target_refresh(heap->target);
	for (guint i = 0; i < heap->words->len; i++) {
		const struct word *word = &g_array_index(heap->words, struct word, i);
		if (read_word(heap, word->address) != word->value)
			return false;
	}
	return true;
}

uint64_t v8_heap_field(struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	if (!v8_is_pointer(object) || object == UNREADABLE || heap->words->len == MOST_WORDS)
		return UNREADABLE;
	struct word word = { object - 1 + offset, read_word(heap, object - 1 + offset) };
	g_array_append_val(heap->words, word);
	return word.value;
}

bool v8_heap_integer(struct v8_heap *heap, uint64_t object, uint64_t offset, int32_t *value)
{
	uint64_t word = v8_heap_field(heap, object, offset);
	*value = (int32_t)(word >> 32);
	return v8_is_small_integer(word);
}

/* An object that the collector has moved has no map, and so no type. */
uint16_t v8_heap_type(struct v8_heap *heap, uint64_t object)
{
	uint64_t map = v8_heap_field(heap, object, 0);
	if (!v8_is_pointer(map) || map == UNREADABLE)
		return V8_DAMAGED;
	typeof(heap->maps[0]) *known = &heap->maps[map / sizeof(map) % V8_KNOWN_MAPS];
	if (known->map == map)
		return known->type;
	/* Only a map has a map that is its own. */
	uint64_t meta_map = read_word(heap, map - 1);
	uint16_t type = (uint16_t)(read_word(heap, map - 1 + V8_MAP_TYPE / 8 * 8) >> 32);
	if (!v8_is_pointer(meta_map) || meta_map == UNREADABLE ||
	    read_word(heap, meta_map - 1) != meta_map || type >= FIRST_PROGRAM_TYPE)
		return V8_DAMAGED;
	known->map = map;
	known->type = type;
	return type;
}

uint64_t v8_heap_element(struct v8_heap *heap, uint64_t array, int32_t index)
{
	int32_t length;
	if (!v8_heap_integer(heap, array, V8_ARRAY_LENGTH, &length) || index < 0 || index >= length)
		return UNREADABLE;
	uint64_t word = v8_heap_field(heap, array, V8_ARRAY_START + index * sizeof(word));
	return word & 1 ? word & ~(uint64_t)WEAK_BIT : word;
}

GBytes *v8_heap_bytes(struct v8_heap *heap, uint64_t array, uint32_t start)
{
	int32_t size;
	if (!v8_heap_integer(heap, array, V8_ARRAY_LENGTH, &size) || size < 0 ||
	    size > LARGEST_BYTES)
		return NULL;
	g_autofree void *bytes = g_malloc(size);
	if (size && !target_memory_read(heap->target->memory, array - 1 + start, bytes, size))
		return NULL;
	return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

bool v8_heap_is_byte_array(struct v8_heap *heap, uint64_t object)
{
	uint16_t type = v8_heap_type(heap, object);
	return type == heap->heap_layout->bytes_type ||
	       type == heap->heap_layout->trusted_bytes_type;
}

static struct range find_table(const struct v8_heap *heap, const char *name)
{
	Elf64_Sym symbol;
	if (!elf_file_find_symbol(image_file(heap->target->file->image), name, &symbol))
		return (struct range){ 0 };
	return (struct range){ symbol.st_value, .size = symbol.st_size };
}

static struct range place_table(struct v8_heap *heap, struct v8_table *table, const char *name)
{
	if (!table->was_sought)
		*table = (struct v8_table){ true, find_table(heap, name) };
	return (struct range){ table->range.start + heap->target->load_offset,
			       .size = table->range.size };
}

struct range v8_heap_bytecode_sizes(struct v8_heap *heap)
{
	return place_table(heap, &heap->heap_layout->bytecode_sizes,
			   "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
}

struct range v8_heap_builtins(struct v8_heap *heap)
{
	return place_table(heap, &heap->heap_layout->builtins,
			   "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadataE");
}

struct range v8_heap_isolate_count(struct v8_heap *heap)
{
	struct v8_table *table = &heap->heap_layout->isolate_count;
	if (!table->was_sought)
		*table = (struct v8_table){ true, v8_find_isolate_count(
							  image_file(heap->target->file->image)) };
	return place_table(heap, table, NULL);
}
