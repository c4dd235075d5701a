/* Names a function as V8's own profilers do, and counts the lines of its script. */
#include "stacks/runtimes/v8/functions.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/v8/identity.h"
#include "stacks/runtimes/v8/spelling.h"
#include "stacks/runtimes/v8/strings.h"

#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_COLUMN_OFFSET 32
#define SCRIPT_SOURCE_URL(version) ((version) < V8_VERSION(11, 0) ? 104 : 112)

#define NAMELESS_SCRIPT "<anonymous>"

#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_FIXED_END 32
/* A scope with more has a table of their names. */
#define MOST_LISTED_LOCALS 74
/* Its flags. */
#define SCOPE_TYPE_MASK 15
#define HAS_SAVED_CLASS (1 << 10)
#define HAS_NAME (3 << 12)
#define HAS_INFERRED_NAME (1 << 14)
#define SCOPE_KIND_SHIFT 17

/* The lowest bits of a function's flags. The kinds from this one on set the fields of a class. */
#define KIND_MASK 31
#define FIRST_INITIALIZER_KIND 24

/* V8's table of builtins, each of whose rows starts with a name. */
#define BUILTIN_ROW_SIZE 24
#define LONGEST_BUILTIN_NAME 96

struct script {
	/* Scripts without a name differ in the second, by a hash of their text. */
	const char *file, *local_file;
	int32_t length, line_offset, column_offset;
	/* 0 where its source is not there to be read. */
	uint32_t line_count;
	uint32_t line_starts[];
};

struct v8_named_function {
	/* NULL for a builtin. */
	const struct script *script;
	int32_t start, end;
	struct source_line name;
	char texts[];
};

/* What a ScopeInfo says. A name is a string, or 0. */
struct scope {
	uint64_t name, inferred_name;
	int32_t start, end;
	uint32_t kind;
};

static bool is_oddball(struct v8_heap *heap, uint64_t object)
{
	return v8_heap_type(heap, object) == heap->heap_layout->oddball_type;
}

/* Where V8 has no name it has 0 or undefined. */
static char *read_name(struct v8_heap *heap, uint64_t name)
{
	return !name || is_oddball(heap, name) ? g_strdup("") : v8_string_text(heap, name);
}

static char *read_file_name(struct v8_heap *heap, uint64_t script)
{
	g_autofree char *name = read_name(heap, v8_heap_field(heap, script, V8_SCRIPT_NAME));
	if (name && !*name) {
		g_free(name);
		name = read_name(heap,
				 v8_heap_field(heap, script, SCRIPT_SOURCE_URL(heap->version)));
	}
	/* As in V8's own stacks, for what eval() makes. */
	return name ? v8_spell_file(*name ? name : NAMELESS_SCRIPT) : NULL;
}

static bool count_lines(struct v8_heap *heap, uint64_t source, int32_t length, GArray *starts)
{
	if (length > heap->characters_left)
		return false;
	heap->characters_left -= length;
	return v8_string_find_lines(heap, source, starts);
}

static const struct script *find_script(struct v8_heap *heap, struct v8_name_cache *cache,
					const struct v8_function *raw)
{
	uint64_t object = raw->script;
	uint64_t key = identity_mix(
		identity_mix(identity_mix(heap->thread_mark, object), raw->script_identity),
		raw->marks);
	struct script *script = v8_name_cache_find(cache, key);
	if (script)
		return script;
	v8_heap_field(heap, object, V8_SCRIPT_ID);
	g_autofree char *file = read_file_name(heap, object);
	uint64_t source = v8_heap_field(heap, object, V8_SCRIPT_SOURCE);
	struct script head = { .length = is_oddball(heap, source)
						 ? INT32_MAX
						 : v8_string_length(heap, source) };
	g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	if (!file || head.length < 0 ||
	    !v8_heap_integer(heap, object, SCRIPT_LINE_OFFSET, &head.line_offset) ||
	    !v8_heap_integer(heap, object, SCRIPT_COLUMN_OFFSET, &head.column_offset) ||
	    (head.length <= V8_LONGEST_SOURCE && !count_lines(heap, source, head.length, starts)))
		return NULL;
	head.line_count = starts->len;
	char label[sizeof(NAMELESS_SCRIPT " 12345678")] = "";
	if (head.line_count && g_str_equal(file, NAMELESS_SCRIPT)) {
		uint32_t hash;
		if (!v8_string_hash(heap, source, &hash))
			return NULL;
		g_snprintf(label, sizeof(label), NAMELESS_SCRIPT " %08x", hash);
	}
	size_t size = starts->len * sizeof(uint32_t);
	if (!(script = v8_name_cache_add(cache, key,
					 sizeof(head) + size + strlen(file) + strlen(label) + 2)))
		return NULL;
	*script = head;
	if (size)
		memcpy(script->line_starts, starts->data, size);
	char *texts = (char *)script->line_starts + size;
	const char *kept_label = strcpy(stpcpy(texts, file) + 1, label);
	script->file = texts;
	script->local_file = *label ? kept_label : texts;
	return script;
}

/* Both count from 1. An unknown line is 0, and its column counts from the script's start. */
static uint32_t find_line(const struct script *script, int32_t character, uint32_t *column)
{
	uint32_t low = 0, high = script->line_count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (script->line_starts[middle] <= (uint32_t)character)
			low = middle + 1;
		else
			high = middle;
	}
	int64_t line = (int64_t)low + script->line_offset;
	*column = (uint32_t)character + 1;
	if (!low || low == V8_MOST_LINES || line < 1)
		return 0;
	*column += (low == 1 ? script->column_offset : 0) - script->line_starts[low - 1];
	return (uint32_t)line;
}

/* Most of its fields are there only if its flags say so. Those that are not names lie before the
 * names, and from V8 13 on the positions do too. */
static bool read_scope(struct v8_heap *heap, uint64_t object, struct scope *scope)
{
	bool is_new = heap->version >= V8_VERSION(13, 0);
	uint64_t flags = v8_heap_field(heap, object, SCOPE_FLAGS) >> (is_new ? 0 : 32);
	int32_t locals, slot;
	if (v8_heap_type(heap, object) != heap->heap_layout->scope_type ||
	    !v8_heap_integer(heap, object, SCOPE_LOCAL_COUNT, &locals) || locals < 0)
		return false;
	uint64_t words = (uint64_t)locals + (locals > MOST_LISTED_LOCALS ? 1 : locals) +
			 !!(flags & HAS_SAVED_CLASS) + 2 * is_new;
	/* A module's scope then has the number of its variables there. */
	if (heap->version >= V8_VERSION(12, 0))
		words += (flags & SCOPE_TYPE_MASK) == (is_new ? 5 : 3);
	uint64_t at = SCOPE_FIXED_END + words * sizeof(at);
	*scope = (struct scope){ .name = v8_heap_field(heap, object, at),
				 .kind = flags >> SCOPE_KIND_SHIFT & KIND_MASK };
	/* Even an anonymous function has room for its name, and for its own variable's slot. */
	if (!(flags & HAS_NAME) || !v8_heap_integer(heap, object, at + sizeof(at), &slot))
		return false;
	at += 2 * sizeof(at);
	if (flags & HAS_INFERRED_NAME) {
		scope->inferred_name = v8_heap_field(heap, object, at);
		at += sizeof(at);
	}
	at = is_new ? SCOPE_FIXED_END : at;
	return v8_heap_integer(heap, object, at, &scope->start) &&
	       v8_heap_integer(heap, object, at + sizeof(at), &scope->end) &&
	       scope->start <= scope->end;
}

/* Empty for an anonymous function. */
static char *read_function_name(struct v8_heap *heap, const struct v8_function *raw,
				const struct scope *scope)
{
	uint32_t kind = v8_half_word(raw->words, heap->heap_layout->shared_flags) & KIND_MASK;
	if (kind != scope->kind && MAX(kind, scope->kind) >= FIRST_INITIALIZER_KIND)
		return NULL;
	uint32_t instance_kinds = heap->version < V8_VERSION(14, 0) ? 1 : 2;
	if (heap->version >= V8_VERSION(12, 0) &&
	    kind - FIRST_INITIALIZER_KIND < 2 * instance_kinds)
		return g_strdup(kind - FIRST_INITIALIZER_KIND < instance_kinds
					? "<instance_members_initializer>"
					: "<static_initializer>");
	g_autofree char *name = read_name(heap, scope->name);
	return name && !*name ? read_name(heap, scope->inferred_name) : g_steal_pointer(&name);
}

static struct v8_named_function *add_function(struct v8_name_cache *cache, uint64_t key,
					      const char *name, const char *signature)
{
	struct v8_named_function *function = v8_name_cache_add(
		cache, key, sizeof(*function) + strlen(name) + 1 + strlen(signature) + 1);
	if (!function)
		return NULL;
	char *second = stpcpy(function->texts, name) + 1;
	function->name.function = function->texts;
	function->name.signature = *signature ? strcpy(second, signature) : NULL;
	return function;
}

static const struct v8_named_function *read_function(struct v8_heap *heap,
						     struct v8_name_cache *cache, uint64_t key,
						     uint64_t shared, const struct v8_function *raw)
{
	struct scope scope;
	if (!read_scope(heap, v8_heap_field(heap, shared, heap->layout->shared_name), &scope))
		return NULL;
	g_autofree char *own_name = read_function_name(heap, raw, &scope);
	const struct script *script = own_name ? find_script(heap, cache, raw) : NULL;
	if (!script || scope.end > script->length)
		return NULL;
	/* The function that wraps a module's text may start before it. */
	int32_t start = MAX(scope.start, 0);
	uint32_t column, line = find_line(script, start, &column);
	g_autofree char *name = v8_spell_function(own_name, script->file, line);
	g_autofree char *signature = v8_spell_signature(name, line, column);
	struct v8_named_function *function = add_function(cache, key, name, signature);
	if (!function)
		return NULL;
	function->script = script;
	function->start = start;
	function->end = scope.end;
	function->name.file = script->file;
	function->name.local_file = script->local_file;
	function->name.start_line = line;
	return function;
}

/* Such as "ArrayMap"; empty where the file has no symbols. */
static void read_builtin_name(struct v8_heap *heap, uint64_t number, char *name, size_t room)
{
	struct target_memory *memory = heap->target->memory;
	struct range table = v8_heap_builtins(heap);
	uint64_t address;
	size_t size = 0;
	if (number < table.size / BUILTIN_ROW_SIZE &&
	    target_memory_word(memory, table.start + number * BUILTIN_ROW_SIZE, &address))
		size = memory->read(memory, address, name, room - 1);
	name[size] = '\0';
}

static const struct v8_named_function *read_builtin(struct v8_heap *heap,
						    struct v8_name_cache *cache, uint64_t key,
						    uint64_t shared, const struct v8_function *raw)
{
	g_autofree char *own_name =
		read_name(heap, v8_heap_field(heap, shared, heap->layout->shared_name));
	if (!own_name || !is_oddball(heap, v8_word(raw->words, heap->layout->shared_script)))
		return NULL;
	char builtin[LONGEST_BUILTIN_NAME];
	uint32_t number = v8_word(raw->words, heap->layout->shared_builtin) >> 32;
	read_builtin_name(heap, number, builtin, sizeof(builtin));
	g_autofree char *name = v8_spell_builtin(own_name, builtin);
	/* Without symbols, only the number tells Map's get() from WeakMap's. */
	g_autofree char *signature =
		*builtin ? g_strdup("") : g_strdup_printf("%s" SERIAL_MARK "%u", name, number);
	return add_function(cache, key, name, signature);
}

const struct v8_named_function *v8_function_find(struct v8_heap *heap, struct v8_name_cache *cache,
						 uint64_t shared)
{
	struct engine_source source = { .memory = heap->target->memory };
	struct v8_function raw = heap->function;
	raw.last_script = UINT64_MAX;
	if (v8_heap_type(heap, shared) != heap->layout->shared_type ||
	    !v8_read_function(heap->layout, &source, shared, &raw))
		return NULL;
	uint64_t key = identity_mix(
		identity_mix(identity_mix(raw.identity + raw.marks, shared), raw.script),
		heap->thread_mark);
	const struct v8_named_function *function = v8_name_cache_find(cache, key);
	if (function)
		return function;
	if (!raw.script)
		return read_builtin(heap, cache, key, shared, &raw);
	v8_heap_field(heap, shared, heap->layout->shared_script);
	return v8_heap_type(heap, raw.script) == heap->layout->script_type
		       ? read_function(heap, cache, key, shared, &raw)
		       : NULL;
}

struct source_line v8_function_line(const struct v8_named_function *function, int32_t character)
{
	struct source_line line = function->name;
	if (function->script && character >= function->start && character <= function->end)
		line.line = find_line(function->script, character, &(uint32_t){ 0 });
	return line;
}
