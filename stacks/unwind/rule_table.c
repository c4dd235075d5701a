/* Compiles an image's unwind information into chunks of compact rules. */
#include "stacks/unwind/rule_table.h"

#include <stdlib.h>

#include "base/clock.h"
#include "stacks/target/image/image.h"
#include "stacks/unwind/cfi.h"
#include "stacks/unwind/prologue.h"

/* A file may claim any amount of code; what lies past this gets no rules. */
#define MOST_CODE (2ull << 30)

/* libdw runs an unwind entry from its start to find each row, so all rows of a long one would take
 * quadratic time. Sizing the entries means reading them all, which waits for a run of slow rows. */
#define SLOW_ROW (3 * MICROSECOND)
#define SLOW_ROWS_BEFORE_SIZING 16
#define MOST_ENTRY_BYTES_FOR_A_CHUNK (512u << 10)
#define LONGEST_ENTRY (128u << 10)

#define LONGEST_START_UP (64u << 10)
#define MOST_ENTRY_RULES 16384

struct rule_table {
	struct image *image;
	struct runtime_unwinder runtime;
	uint64_t first_chunk, chunk_count;
	struct rule_chunk **chunks;
	/* The code at the entry point, which nothing called; 0 until a chunk near it needs that. */
	uint64_t start_up_end;
	/* It is one unwind entry, which may describe a plain function. */
	bool start_up_has_cfi;
	/* Of struct entry_rule, by address and the stack's alignment. NULL until the first. */
	GHashTable *entry_rules;
	/* Where instructions are trusted over the CFI: the rules of the function last asked for. */
	uint64_t function_start;
	struct function_rules *function;
	/* The code that the current search has seen. */
	struct {
		uint64_t start;
		size_t size;
		const uint8_t *bytes;
	} window;
	unsigned slow_rows;
	/* What libdw has run for the chunk that is being compiled, once entries are sized. */
	uint64_t entry_bytes;
};

struct rule_store {
	/* By image index. */
	GPtrArray *tables;
	runtime_unwinder_finder *find_runtime;
};

static void rule_table_free(void *data)
{
	struct rule_table *table = data;
	if (!table)
		return;
	for (uint64_t i = 0; i < table->chunk_count; i++)
		g_free(table->chunks[i]);
	g_free(table->chunks);
	g_free(table->function);
	g_clear_pointer(&table->entry_rules, g_hash_table_unref);
	g_free(table);
}

struct rule_store *rule_store_new(runtime_unwinder_finder *find_runtime)
{
	struct rule_store *store = g_new0(struct rule_store, 1);
	store->tables = g_ptr_array_new_with_free_func(rule_table_free);
	store->find_runtime = find_runtime;
	return store;
}

void rule_store_free(struct rule_store *store)
{
	g_ptr_array_unref(store->tables);
	g_free(store);
}

static struct rule_table *rule_table_new(struct image *image,
					 const struct runtime_unwinder *runtime)
{
	const struct image_facts *facts = image_facts(image);
	struct rule_table *table = g_new0(struct rule_table, 1);
	table->image = image;
	if (runtime)
		table->runtime = *runtime;
	table->first_chunk = facts->code_start.value >> RULE_CHUNK_SHIFT;
	uint64_t size = MIN(facts->code_end.value - facts->code_start.value, MOST_CODE);
	table->chunk_count = (size >> RULE_CHUNK_SHIFT) + 2;
	table->chunks = g_new0(struct rule_chunk *, table->chunk_count);
	return table;
}

struct rule_table *rule_store_table(struct rule_store *store, struct image *image)
{
	uint32_t index = image_facts(image)->index;
	if (index >= store->tables->len)
		g_ptr_array_set_size(store->tables, (gint)index + 1);
	if (!store->tables->pdata[index])
		store->tables->pdata[index] = rule_table_new(image, store->find_runtime(image));
	return store->tables->pdata[index];
}

const struct runtime_unwinder *rule_store_runtime(struct rule_store *store, struct image *image)
{
	return &rule_store_table(store, image)->runtime;
}

static bool find_rule_by_prologue(struct rule_table *table, struct file_address address,
				  struct rule *rule, struct file_address *until)
{
	const struct range *entry = image_unwind_entry(table->image, address);
	if (!entry)
		return false;
	struct file_address start = { entry->start };
	if (!table->function || table->function_start != start.value) {
		size_t available;
		const uint8_t *bytes = image_code(table->image, start, &available);
		if (!bytes || entry->size > MIN(available, LARGEST_FOLLOWED_FUNCTION))
			return false;
		g_free(table->function);
		table->function = function_rules_derive(bytes, entry->size, false);
		table->function_start = start.value;
	}
	uint32_t first, last;
	*rule = function_rules_find(table->function, address.value - start.value, &first, &last);
	if (!rule->kind)
		*rule = table->function->body;
	until->value = start.value + last;
	return true;
}

/* Leaves the rest of a costly entry to be looked up at each sample, and an absurd one unused. */
static bool pass_over_entry(struct rule_table *table, struct file_address address,
			    struct rule *rule, struct file_address *until)
{
	if (table->slow_rows < SLOW_ROWS_BEFORE_SIZING)
		return false;
	const struct range *entry = image_unwind_entry(table->image, address);
	if (!entry)
		return false;
	uint32_t size = entry->value;
	if (size <= LONGEST_ENTRY && table->entry_bytes + size <= MOST_ENTRY_BYTES_FOR_A_CHUNK) {
		table->entry_bytes += size;
		return false;
	}
	rule->kind = size > LONGEST_ENTRY ? RULE_NONE : RULE_RICH;
	until->value = entry->start + entry->size;
	return true;
}

static Dwarf_Frame *find_timed_row(struct rule_table *table, struct file_address address)
{
	uint64_t start = clock_now();
	Dwarf_Frame *row = cfi_find_row(table->image, address);
	if (row && table->slow_rows < SLOW_ROWS_BEFORE_SIZING)
		table->slow_rows = clock_now() - start > SLOW_ROW ? table->slow_rows + 1 : 0;
	return row;
}

/* Old linkers give a library an entry point too, which is a plain function. */
static void measure_start_up(struct rule_table *table)
{
	const struct image_facts *facts = image_facts(table->image);
	struct file_address entry = facts->entry_point, end;
	const struct range *function;
	struct code code = rule_table_code(table);
	table->start_up_end = entry.value;
	if (!facts->is_program && !code_starts_like_a_program(&code, entry.value))
		return;
	Dwarf_Frame *row = cfi_find_row(table->image, entry);
	if (!row) {
		table->start_up_end = code_start_up_end(&code, entry.value);
	} else if (cfi_compact_row(row, entry, &end).kind != RULE_ROOT &&
		   (function = image_unwind_entry(table->image, entry)) &&
		   function->start == entry.value) {
		table->start_up_end += function->size;
		table->start_up_has_cfi = true;
	}
	free(row);
}

static bool is_start_up(struct rule_table *table, struct file_address address, bool has_cfi)
{
	uint64_t entry = image_facts(table->image)->entry_point.value;
	if (!entry || address.value - entry >= LONGEST_START_UP)
		return false;
	if (!table->start_up_end)
		measure_start_up(table);
	return address.value < table->start_up_end && has_cfi == table->start_up_has_cfi;
}

static struct rule compile_rule(struct rule_table *table, struct file_address address,
				struct file_address *until)
{
	struct rule rule = { .kind = RULE_NONE };
	const struct runtime_unwinder *runtime = &table->runtime;
	if ((runtime->find_rule && runtime->find_rule(table->image, address, &rule, until)) ||
	    (runtime->doubts_cfi && find_rule_by_prologue(table, address, &rule, until)) ||
	    pass_over_entry(table, address, &rule, until))
		return rule;

	Dwarf_Frame *row = find_timed_row(table, address);
	if (row) {
		rule = cfi_compact_row(row, address, until);
		free(row);
		return is_start_up(table, address, true) ? (struct rule){ .kind = RULE_ROOT }
							 : rule;
	}
	struct code code = rule_table_code(table);
	until->value = address.value + code_gap_step(&code, address.value);
	if (is_start_up(table, address, false))
		rule.kind = RULE_ROOT;
	return rule;
}

/* A root's cfa_offset is how far its frame lies behind the address at which a walk finds it. */
static void correct_for_root(const struct root_range *root, struct file_address address,
			     struct rule *rule, struct file_address *until)
{
	if (address.value < root->start) {
		until->value = MIN(until->value, root->start);
	} else if (address.value < root->end) {
		*rule = (struct rule){ .kind = RULE_ROOT, .cfa_offset = root->is_lead_in };
		until->value = root->end;
	}
}

static struct rule_chunk *compile_chunk(struct rule_table *table, uint64_t start)
{
	struct rule rules[RULE_CHUNK_SIZE];
	uint32_t count = 0;
	table->entry_bytes = 0;
	struct root_range roots[MOST_ROOT_RANGES];
	struct code code = rule_table_code(table);
	unsigned root_count = code_find_roots(&code, start, start + RULE_CHUNK_SIZE, roots);
	for (uint64_t offset = 0; offset < RULE_CHUNK_SIZE;) {
		struct file_address address = { start + offset }, until;
		struct rule rule = compile_rule(table, address, &until);
		for (unsigned i = 0; i < root_count; i++)
			correct_for_root(&roots[i], address, &rule, &until);
		rule.start = (uint16_t)offset;
		if (count == 0 || rule_meaning(rule) != rule_meaning(rules[count - 1]))
			rules[count++] = rule;
		offset = MAX(until.value - start, offset + 1);
	}
	struct rule_chunk *chunk = g_malloc(sizeof(*chunk) + count * sizeof(struct rule));
	chunk->count = count;
	memcpy(chunk->rules, rules, count * sizeof(struct rule));
	return chunk;
}

const struct rule_chunk *rule_table_chunk(struct rule_table *table, struct file_address address)
{
	uint64_t index = (address.value >> RULE_CHUNK_SHIFT) - table->first_chunk;
	if (index >= table->chunk_count)
		return NULL;
	if (!table->chunks[index])
		table->chunks[index] =
			compile_chunk(table, address.value & -(uint64_t)RULE_CHUNK_SIZE);
	return table->chunks[index];
}

struct rule rule_table_find(struct rule_table *table, struct file_address address)
{
	const struct rule_chunk *chunk = rule_table_chunk(table, address);
	if (!chunk)
		return (struct rule){ .kind = RULE_NONE };
	const struct rule *rule = chunk->rules;
	for (uint32_t count = chunk->count; count > 1; count -= count / 2)
		if (rule[count / 2].start <= address.value % RULE_CHUNK_SIZE)
			rule += count / 2;
	return *rule;
}

struct entry_rule rule_table_by_function_start(struct rule_table *table,
					       struct file_address address, uint64_t sp)
{
	if (!table->entry_rules)
		table->entry_rules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	void *key = GSIZE_TO_POINTER(address.value << 4 | sp % 16);
	const struct entry_rule *known = g_hash_table_lookup(table->entry_rules, key);
	if (known)
		return *known;
	if (g_hash_table_size(table->entry_rules) == MOST_ENTRY_RULES)
		g_hash_table_remove_all(table->entry_rules);
	struct code code = rule_table_code(table);
	struct entry_rule found = code_rule_from_function_start(&code, address.value, sp);
	g_hash_table_insert(table->entry_rules, key, g_memdup2(&found, sizeof(found)));
	return found;
}

/* image_code() asks the kernel whether the file has changed: too slow for each instruction. */
static const uint8_t *table_bytes(void *data, uint64_t address, size_t *available)
{
	struct rule_table *table = data;
	if (address - table->window.start >= table->window.size) {
		table->window.start = address;
		table->window.size = 0;
		table->window.bytes = image_code(table->image, (struct file_address){ address },
						 &table->window.size);
		if (!table->window.bytes)
			return NULL;
	}
	uint64_t skipped = address - table->window.start;
	*available = table->window.size - skipped;
	return table->window.bytes + skipped;
}

static struct rule table_rule(void *table, uint64_t address)
{
	return rule_table_find(table, (struct file_address){ address });
}

struct code rule_table_code(struct rule_table *table)
{
	table->window.size = 0;
	return (struct code){ .bytes = table_bytes, .known_rule = table_rule, .data = table };
}
