/* Follows a Method to its ConstMethod, constant pool, class and Symbols. */
#include "stacks/runtimes/hotspot/methods.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/class_hash.h"
#include "stacks/runtimes/hotspot/compressed.h"
#include "stacks/runtimes/hotspot/frames.h"
#include "stacks/runtimes/hotspot/spelling.h"

#define MOST_KEPT_BYTES (2u << 20)
#define LONGEST_SYMBOL 1024
#define HASH_SLOT_BITS 10
/* Most tables end within the first size. The second holds one of any method that javac makes. */
#define USUAL_LINE_TABLE 256
#define LARGEST_LINE_TABLE (64u << 10)

struct java_method {
	/* The identity is 0 until one is needed. */
	uint64_t address, identity;
	/* The period in which it was last checked, or else the nmethod for which it was. */
	uint64_t checked_for;
	/* The loader period in which it was read. */
	uint64_t read_in;
	bool is_replaceable;
	const char *function, *signature, *file, *loader;
	struct bytes lines;
	uint32_t start_line, code_size;
	char data[];
};

/* What the methods of a class share. It holds for the checks of one period. */
struct java_class {
	uint64_t pool, checked_for;
	uint32_t pool_length;
	/* 0 where the name says all. */
	uint32_t hash;
	bool is_replaceable;
	const char *file, *loader;
	char name[];
};

struct java_methods {
	const struct hotspot *jvm;
	/* From an address to the latest struct java_method or java_class there, which starts with
	 * it; and all that there are. */
	GHashTable *by_address, *by_pool;
	GPtrArray *all;
	size_t bytes;
	guint first_new;
	uint64_t period, loader_period;
	/* Rises to make all checks void. */
	uint64_t trust;
	bool were_read;
	/* For the method that is being read. */
	GString *class, *name, *descriptor, *file, *loader, *data;
	/* These outlast a period, since a class's hash takes long to find. */
	struct known_hash {
		uint64_t key;
		uint32_t hash;
	} hashes[1 << HASH_SLOT_BITS];
};

struct java_methods *java_methods_new(const struct hotspot *jvm)
{
	struct java_methods *methods = g_new(struct java_methods, 1);
	*methods = (struct java_methods){
		.jvm = jvm,
		.by_address = g_hash_table_new(g_int64_hash, g_int64_equal),
		.by_pool = g_hash_table_new(g_int64_hash, g_int64_equal),
		.all = g_ptr_array_new_with_free_func(g_free),
		.class = g_string_new(NULL),
		.name = g_string_new(NULL),
		.descriptor = g_string_new(NULL),
		.file = g_string_new(NULL),
		.loader = g_string_new(NULL),
		.data = g_string_new(NULL),
	};
	return methods;
}

void java_methods_free(struct java_methods *methods)
{
	g_hash_table_unref(methods->by_address);
	g_hash_table_unref(methods->by_pool);
	g_ptr_array_unref(methods->all);
	GString *texts[] = { methods->class, methods->name,   methods->descriptor,
			     methods->file,  methods->loader, methods->data };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_string_free(texts[i], TRUE);
	g_free(methods);
}

void java_methods_begin(struct java_methods *methods, uint64_t period, uint64_t loader_period)
{
	if (methods->bytes > MOST_KEPT_BYTES) {
		g_hash_table_remove_all(methods->by_address);
		g_hash_table_remove_all(methods->by_pool);
		g_ptr_array_set_size(methods->all, 0);
		methods->bytes = 0;
	}
	methods->first_new = methods->all->len;
	methods->period = period;
	methods->loader_period = loader_period;
	methods->were_read = false;
}

bool java_methods_were_read(const struct java_methods *methods)
{
	return methods->were_read;
}

void java_methods_distrust(struct java_methods *methods)
{
	methods->trust += methods->were_read;
	for (guint i = methods->first_new; i < methods->all->len; i++)
		g_hash_table_remove(methods->by_address, methods->all->pdata[i]);
}

/* One that is too long ends in "...", which no name in a class file does. */
static bool read_symbol(const struct hotspot *jvm, uint64_t symbol, GString *text)
{
	size_t length = hotspot_field(jvm, symbol + jvm->layout->symbol_length, 2);
	uint8_t copy[LONGEST_SYMBOL];
	struct bytes bytes = { copy, MIN(length, sizeof(copy)) };
	g_string_truncate(text, 0);
	if (!length ||
	    !target_memory_read(jvm->target->memory, symbol + jvm->layout->symbol_body, copy,
				bytes.left) ||
	    !java_append_text(text, bytes, length > bytes.left))
		return false;
	if (length > bytes.left)
		g_string_append(text, "...");
	return true;
}

static bool read_constant(const struct hotspot *jvm, const struct java_class *class, uint16_t index,
			  GString *text)
{
	return index && index < class->pool_length &&
	       read_symbol(jvm,
			   hotspot_field(jvm, class->pool + jvm->layout->pool_size + index * 8, 8),
			   text);
}

static void keep(struct java_methods *methods, void *block, size_t size)
{
	g_ptr_array_add(methods->all, block);
	methods->bytes += size;
}

/* @lifetime is the same only while no class of this one's loader can have gone; or 0. */
static uint32_t find_hash(struct java_methods *methods, const struct java_class *class,
			  uint64_t holder, uint64_t lifetime)
{
	uint64_t key =
		identity_mix(identity_mix(identity_mix(lifetime, holder), class->pool),
			     (uint64_t)g_string_hash(methods->class) << 32 | class->pool_length);
	struct known_hash *known = &methods->hashes[key >> (64 - HASH_SLOT_BITS)];
	if (!lifetime || known->key != key || !known->hash)
		*known = (struct known_hash){ key, hotspot_hash_class(methods->jvm, holder,
								      class->pool) };
	return known->hash;
}

/* Only the JVM's own loaders are sure to give a name to one class alone. The others' classes get
 * their loader's name and their hash, which both stay the same when they are loaded again. */
static bool read_origin(struct java_methods *methods, struct java_class *class, uint64_t holder)
{
	const struct hotspot *jvm = methods->jvm;
	const struct hotspot_name_layout *layout = &jvm->layout->names;
	uint64_t loader = hotspot_field(jvm, holder + layout->class_loader, 8);
	uint64_t lifetime = methods->period;
	g_string_truncate(methods->loader, 0);
	uint64_t object = hotspot_field(jvm, loader + layout->loader_object, 8);
	if (!object)
		return true;
	if (layout->loader_name) {
		if (!read_symbol(jvm, hotspot_field(jvm, loader + layout->loader_name, 8),
				 methods->loader))
			return false;
		lifetime = g_string_hash(methods->loader);
		if (!java_tidy_loader(methods->loader))
			return true;
	}
	/* The constants of a hidden class differ in each run. */
	if (java_is_hidden_class(methods->class->str, methods->class->len))
		return true;
	class->is_replaceable =
		!layout->loader_name && object != hotspot_field(jvm, layout->system_loader, 8);
	class->hash = find_hash(methods, class, holder, lifetime);
	return class->hash;
}

/* Fills in @class but for its texts, which go into @methods. */
static bool read_class(struct java_methods *methods, struct java_class *class)
{
	const struct hotspot *jvm = methods->jvm;
	const struct hotspot_layout *layout = jvm->layout;
	/* As in hotspot_read_method(), the class follows the cache. */
	uint64_t holder = hotspot_field(jvm, class->pool + layout->pool_cache + 8, 8);
	class->pool_length = hotspot_field(jvm, class->pool + layout->names.pool_length, 4);
	uint16_t file = hotspot_source_file(
		layout, &(struct engine_source){ .memory = jvm->target->memory }, class->pool,
		holder);
	/* The file is optional, and may be empty. */
	if (!read_constant(jvm, class, file, methods->file))
		g_string_truncate(methods->file, 0);
	return read_symbol(jvm, hotspot_field(jvm, holder + layout->class_name, 8),
			   methods->class) &&
	       read_origin(methods, class, holder);
}

/* The same, unless it is known under its check. With a check of 0, nothing is known or kept. */
static bool find_class(struct java_methods *methods, struct java_class *class)
{
	const struct java_class *known = g_hash_table_lookup(methods->by_pool, &class->pool);
	if (known && known->checked_for == class->checked_for) {
		class->pool_length = known->pool_length;
		g_string_assign(methods->class, known->name);
		class->hash = known->hash;
		class->is_replaceable = known->is_replaceable;
		g_string_assign(methods->file, known->file);
		g_string_assign(methods->loader, known->loader);
		return true;
	}
	if (!read_class(methods, class))
		return false;
	if (!class->checked_for)
		return true;
	size_t size = sizeof(*class) + methods->class->len + methods->file->len +
		      methods->loader->len + 3;
	struct java_class *kept = memcpy(g_malloc(size), class, sizeof(*class));
	char *file = stpcpy(kept->name, methods->class->str) + 1;
	kept->file = file;
	kept->loader = strcpy(stpcpy(file, methods->file->str) + 1, methods->loader->str);
	keep(methods, kept, size);
	g_hash_table_replace(methods->by_pool, &kept->pool, kept);
	return true;
}

static bool read_symbols(struct java_methods *methods, uint64_t fixed, struct java_class *class)
{
	const struct hotspot *jvm = methods->jvm;
	/* They follow the size. */
	uint32_t indexes = hotspot_field(jvm, fixed + jvm->layout->const_code_size + 2, 4);
	return find_class(methods, class) &&
	       read_constant(jvm, class, indexes & UINT16_MAX, methods->name) &&
	       read_constant(jvm, class, indexes >> 16, methods->descriptor) &&
	       !strchr(methods->name->str, '/') && !strchr(methods->name->str, ';');
}

/* It follows the bytecodes, and nothing tells its size. */
static void append_line_table(const struct hotspot *jvm, uint64_t fixed, uint64_t table,
			      GString *data)
{
	const struct hotspot_name_layout *layout = &jvm->layout->names;
	uint64_t end = fixed + hotspot_field(jvm, fixed + layout->const_words, 4) * 8;
	if (end <= table ||
	    !(hotspot_field(jvm, fixed + layout->const_flags, 2) & layout->has_lines))
		return;
	size_t start = data->len, size = 0;
	for (size_t limit = USUAL_LINE_TABLE; !size && limit <= LARGEST_LINE_TABLE; limit *= 16) {
		size_t room = MIN(limit, end - table);
		uint8_t *copy = (uint8_t *)g_string_set_size(data, start + room)->str + start;
		if (!target_memory_read(jvm->target->memory, table, copy, room))
			break;
		size = hotspot_line_table_size((struct bytes){ copy, room }, layout->lowest_byte);
	}
	g_string_truncate(data, start + size);
}

static void append_function(const struct java_methods *methods)
{
	java_append_class(methods->data, methods->class->str, methods->class->len);
	g_string_append(g_string_append_c(methods->data, '.'), methods->name->str);
}

/* A class file has only the last part of the path. By custom, the package gives the folders. */
static void append_file(const struct java_methods *methods)
{
	const char *class = methods->class->str, *slash = strrchr(class, '/');
	if (methods->file->len && slash && !strchr(methods->file->str, '/'))
		g_string_append_len(methods->data, class, slash + 1 - class);
	g_string_append(methods->data, methods->file->str);
}

/* Returns where the next text starts. */
static size_t end_text(GString *data)
{
	return g_string_append_c(data, '\0')->len;
}

static struct java_method *read_method(struct java_methods *methods, uint64_t address,
				       const struct hotspot_method *found, uint64_t check)
{
	const struct hotspot *jvm = methods->jvm;
	uint64_t fixed = found->bytecodes - jvm->layout->const_size;
	struct java_class class = { hotspot_field(jvm, fixed + jvm->layout->const_pool, 8),
				    .checked_for = check };
	if (!read_symbols(methods, fixed, &class))
		return NULL;
	GString *data = g_string_truncate(methods->data, 0);
	append_function(methods);
	size_t signature = end_text(data);
	append_function(methods);
	if (!java_append_parameters(data, methods->descriptor->str,
				    g_str_has_suffix(methods->descriptor->str, "...")))
		return NULL;
	if (class.hash)
		g_string_append_printf(data, SERIAL_MARK "%08x", class.hash);
	size_t loader = end_text(data);
	g_string_append(data, methods->loader->str);
	size_t file = end_text(data);
	append_file(methods);
	size_t lines = end_text(data);
	append_line_table(jvm, fixed, found->bytecodes + found->code_size, data);

	struct java_method *method = g_malloc(sizeof(*method) + data->len);
	*method = (struct java_method){
		.address = address,
		.identity = found->identity,
		.read_in = methods->loader_period,
		.is_replaceable = class.is_replaceable,
		.function = method->data,
		.signature = method->data + signature,
		.file = methods->file->len ? method->data + file : NULL,
		.loader = methods->loader->len ? method->data + loader : NULL,
		.lines = { (uint8_t *)method->data + lines, data->len - lines },
		.code_size = found->code_size,
	};
	memcpy(method->data, data->str, data->len);
	method->start_line = hotspot_line_at(method->lines, jvm->layout->names.lowest_byte, 0);
	keep(methods, method, sizeof(*method) + data->len);
	return method;
}

static bool identify(const struct hotspot *jvm, uint64_t address, struct hotspot_method *found)
{
	struct engine_source source = { .memory = jvm->target->memory };
	return hotspot_read_method(jvm->layout, &source, address, found);
}

/* The same with no identity, which would take more reads than the name does. */
static bool find_bytecodes(const struct hotspot *jvm, uint64_t address,
			   struct hotspot_method *found)
{
	uint64_t fixed = hotspot_field(jvm, address + jvm->layout->method_const, 8);
	*found = (struct hotspot_method){ .bytecodes = fixed + jvm->layout->const_size,
					  .code_size = hotspot_field(
						  jvm, fixed + jvm->layout->const_code_size, 2) };
	return fixed && !((address | fixed) % 8);
}

/* Whether what has been read of @method holds for the one that has @identity. */
static bool is_same(const struct java_methods *methods, const struct java_method *method,
		    uint64_t identity)
{
	return method && method->identity == identity &&
	       (!method->is_replaceable ||
		(method->read_in && method->read_in == methods->loader_period));
}

const struct java_method *java_method_by_identity(struct java_methods *methods, uint64_t address,
						  uint64_t identity)
{
	struct java_method *method = g_hash_table_lookup(methods->by_address, &address);
	if (is_same(methods, method, identity))
		return method;
	struct hotspot_method found;
	if (!identify(methods->jvm, address, &found) || found.identity != identity ||
	    !(method = read_method(methods, address, &found, 0)))
		return NULL;
	engine_target_refresh(methods->jvm->target);
	if (!identify(methods->jvm, address, &found) || found.identity != identity)
		return NULL;
	g_hash_table_replace(methods->by_address, &method->address, method);
	return method;
}

const struct java_method *java_method_in(struct java_methods *methods, uint64_t address,
					 const struct nmethod *nmethod)
{
	struct java_method *method = g_hash_table_lookup(methods->by_address, &address);
	uint64_t check = identity_mix(methods->trust, methods->period ?: nmethod->identity);
	if (!method || method->checked_for != check) {
		methods->were_read = true;
		struct hotspot_method found;
		if (!(method || !methods->period ? identify : find_bytecodes)(methods->jvm, address,
									      &found))
			return NULL;
		if (!is_same(methods, method, found.identity))
			method = read_method(methods, address, &found, methods->period ? check : 0);
		if (!method)
			return NULL;
		g_hash_table_replace(methods->by_address, &method->address, method);
	}
	method->checked_for = check;
	return method;
}

bool java_method_is_native(const struct java_method *method)
{
	return !method->code_size;
}

bool java_method_is_replaceable(const struct java_method *method)
{
	return method->is_replaceable;
}

bool java_method_line(const struct java_methods *methods, const struct java_method *method,
		      uint32_t bytecode, struct source_line *line)
{
	bool has_returned = bytecode == HOTSPOT_AFTER_RETURN;
	bytecode = has_returned || bytecode == HOTSPOT_NO_POSITION ? 0 : bytecode;
	*line = (struct source_line){
		.function = method->function,
		.signature = method->signature,
		.file = method->file,
		.local_file = method->loader,
		.line = has_returned ? 0
				     : hotspot_line_at(method->lines,
						       methods->jvm->layout->names.lowest_byte,
						       bytecode),
		.start_line = method->start_line,
	};
	return bytecode < MAX(method->code_size, 1);
}
