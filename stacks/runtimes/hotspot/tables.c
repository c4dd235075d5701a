/* Copies HotSpot's tables of fields, types and constants from a process. */
#include "stacks/runtimes/hotspot/tables.h"

#include "stacks/target/image/elf_symbols.h"
#include "stacks/target/image/image_source.h"

#define MOST_ROWS 8192
#define LONGEST_ROW 128
#define LONGEST_NAME 128

struct row {
	/* An offset, an address, a size or a constant. */
	uint64_t value;
	bool is_static;
	char type[];
};

enum table_name { FIELDS, TYPES, CONSTANTS, LONG_CONSTANTS, TABLES };

struct hotspot_tables {
	/* From a name to a struct row. */
	GHashTable *rows[TABLES];
};

/* Exported variables tell each table's stride, and the offset of each column in a row. */
enum column { NAME, VALUE, MEMBER, TYPE, IS_STATIC, ADDRESS, COLUMNS };

static const struct table_form {
	const char *symbol, *entry, *columns[COLUMNS];
} forms[TABLES] = {
	[FIELDS] = { HOTSPOT_FIELDS_SYMBOL,
		     "Struct",
		     { "TypeName", "Offset", "FieldName", "TypeString", "IsStatic", "Address" } },
	[TYPES] = { "gHotSpotVMTypes", "Type", { "TypeName", "Size" } },
	[CONSTANTS] = { "gHotSpotVMIntConstants", "IntConstant", { "Name", "Value" } },
	[LONG_CONSTANTS] = { "gHotSpotVMLongConstants", "LongConstant", { "Name", "Value" } },
};

struct table_shape {
	uint64_t start, stride, columns[COLUMNS];
};

static enum layout_search read_export(const struct engine_target *target, const char *name,
				      uint64_t *value)
{
	Elf64_Sym symbol;
	if (!elf_file_find_export(image_file(target->file->image), name, &symbol))
		return LAYOUT_UNKNOWN;
	return target_memory_word(target->memory, symbol.st_value + target->load_offset, value)
		       ? LAYOUT_FOUND
		       : LAYOUT_NOT_YET;
}

static enum layout_search read_shape(const struct engine_target *target,
				     const struct table_form *form, struct table_shape *shape)
{
	char name[LONGEST_NAME];
	g_snprintf(name, sizeof(name), "gHotSpotVM%sEntryArrayStride", form->entry);
	enum layout_search result = read_export(target, form->symbol, &shape->start);
	if (result == LAYOUT_FOUND)
		result = read_export(target, name, &shape->stride);
	if (result != LAYOUT_FOUND)
		return result;
	/* The library's constructors set these. */
	if (!shape->start || !shape->stride)
		return LAYOUT_NOT_YET;
	if (shape->stride > LONGEST_ROW)
		return LAYOUT_UNKNOWN;
	for (size_t i = 0; i < COLUMNS && form->columns[i] && result == LAYOUT_FOUND; i++) {
		g_snprintf(name, sizeof(name), "gHotSpotVM%sEntry%sOffset", form->entry,
			   form->columns[i]);
		result = read_export(target, name, &shape->columns[i]);
		if (shape->columns[i] >= shape->stride)
			return LAYOUT_UNKNOWN;
	}
	return result;
}

/* The names are constants of the file, where reading them takes no system call. */
static void read_name(const struct engine_target *target, uint64_t address, char name[LONGEST_NAME])
{
	if (!address || !elf_file_read(image_file(target->file->image),
				       (struct file_address){ address - target->load_offset }, name,
				       LONGEST_NAME - 1))
		name[address ? target->memory->read(target->memory, address, name, LONGEST_NAME - 1)
			     : 0] = '\0';
	name[LONGEST_NAME - 1] = '\0';
}

static void add_row(const struct engine_target *target, enum table_name table,
		    const uint64_t cells[COLUMNS], GHashTable *rows)
{
	char name[LONGEST_NAME], member[LONGEST_NAME], type[LONGEST_NAME];
	read_name(target, cells[NAME], name);
	read_name(target, cells[MEMBER], member);
	read_name(target, cells[TYPE], type);
	struct row *row = g_malloc(sizeof(*row) + strlen(type) + 1);
	strcpy(row->type, type);
	row->is_static = (uint32_t)cells[IS_STATIC];
	row->value = row->is_static	  ? cells[ADDRESS]
		     : table == CONSTANTS ? (uint64_t)(int32_t)cells[VALUE]
					  : cells[VALUE];
	g_hash_table_insert(rows, g_strconcat(name, *member ? "::" : "", member, NULL), row);
}

static enum layout_search read_table(const struct engine_target *target, enum table_name table,
				     GHashTable *rows)
{
	struct table_shape shape = { 0 };
	enum layout_search result = read_shape(target, &forms[table], &shape);
	if (result != LAYOUT_FOUND)
		return result;
	for (size_t i = 0; i < MOST_ROWS; i++) {
		uint8_t bytes[LONGEST_ROW + sizeof(uint64_t)] = { 0 };
		uint64_t cells[COLUMNS] = { 0 };
		if (!target_memory_read(target->memory, shape.start + i * shape.stride, bytes,
					shape.stride))
			return LAYOUT_NOT_YET;
		for (size_t column = 0; column < COLUMNS && forms[table].columns[column]; column++)
			memcpy(&cells[column], bytes + shape.columns[column], sizeof(*cells));
		if (!cells[NAME])
			return i ? LAYOUT_FOUND : LAYOUT_NOT_YET;
		add_row(target, table, cells, rows);
	}
	return LAYOUT_UNKNOWN;
}

struct hotspot_tables *hotspot_tables_read(const struct engine_target *target,
					   enum layout_search *result)
{
	g_autoptr(hotspot_tables) tables = g_new0(struct hotspot_tables, 1);
	for (size_t i = 0; i < TABLES; i++)
		tables->rows[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	for (size_t i = 0; i < TABLES; i++) {
		*result = read_table(target, i, tables->rows[i]);
		if (*result != LAYOUT_FOUND)
			return NULL;
	}
	return g_steal_pointer(&tables);
}

void hotspot_tables_free(struct hotspot_tables *tables)
{
	for (size_t i = 0; tables && i < TABLES; i++)
		g_hash_table_unref(tables->rows[i]);
	g_free(tables);
}

static const struct row *find_row(GHashTable *rows, const char *names)
{
	g_auto(GStrv) list = g_strsplit(names, " ", -1);
	const struct row *row = NULL;
	for (char **name = list; *name && !row; name++)
		row = g_hash_table_lookup(rows, *name);
	return row;
}

static int32_t small_value(const struct row *row)
{
	return row && !row->is_static && row->value <= UINT16_MAX ? (int32_t)row->value
								  : NOT_IN_TABLES;
}

int32_t hotspot_offset(const struct hotspot_tables *tables, const char *names)
{
	return small_value(find_row(tables->rows[FIELDS], names));
}

int32_t hotspot_size(const struct hotspot_tables *tables, const char *type_names)
{
	return small_value(find_row(tables->rows[TYPES], type_names));
}

const char *hotspot_field_type(const struct hotspot_tables *tables, const char *names)
{
	const struct row *row = find_row(tables->rows[FIELDS], names);
	return row ? row->type : NULL;
}

uint64_t hotspot_static(const struct hotspot_tables *tables, const char *names)
{
	const struct row *row = find_row(tables->rows[FIELDS], names);
	return row && row->is_static ? row->value : 0;
}

bool hotspot_constant(const struct hotspot_tables *tables, const char *names, int64_t *value)
{
	const struct row *row = find_row(tables->rows[CONSTANTS], names)
					?: find_row(tables->rows[LONG_CONSTANTS], names);
	if (row)
		*value = (int64_t)row->value;
	return row;
}

void hotspot_each_static(const struct hotspot_tables *tables, const char *type,
			 hotspot_static_visitor *visit, void *data)
{
	g_autofree char *prefix = g_strconcat(type, "::", NULL);
	GHashTableIter iterator;
	void *name, *value;
	g_hash_table_iter_init(&iterator, tables->rows[FIELDS]);
	while (g_hash_table_iter_next(&iterator, &name, &value)) {
		const struct row *row = value;
		if (row->is_static && g_str_has_prefix(name, prefix))
			visit(data, (char *)name + strlen(prefix), row->value);
	}
}
