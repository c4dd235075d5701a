/* Keeps records in cells of the shared memory, and finds them again through a private index.
 * Such events are rare, so writers share a lock. No reader takes it, and its holder blocks
 * signals wherever it may. */
#include "agent/core/state.h"

#include <string.h>

#include "agent/core/footprint.h"
#include "agent/core/thread.h"

#define BUCKET_BITS 14
/* A cell's capacity is ABI_CELL_SIZE times two to the power of its class. */
#define CLASS_COUNT 10
/* A record's first three fields: its key and, for code, its address and size. */
#define LEADING_FIELDS 3
/* A holder that could not block signals may never come back from a handler. */
#define LONGEST_WAIT NANOSECONDS_PER_SECOND

_Static_assert(ABI_CELL_SIZE << (CLASS_COUNT - 1) == ABI_CELL_LIMIT, "a class for each size");

struct entry {
	uint64_t fields[LEADING_FIELDS];
	/* The next in its bucket or list of free cells, counted from 1. */
	uint32_t next;
	uint32_t offset;
	/* 0 while the cell is free. */
	uint16_t event;
	uint8_t class;
	/* Which of @fields is the start of code, or -1. */
	int8_t code_field;
};

static struct index {
	uint32_t entry_count, used;
	/* How much of the state table the entries have room to describe. */
	size_t reach;
	uint32_t free_cells[CLASS_COUNT];
	uint32_t buckets[1 << BUCKET_BITS];
	struct entry entries[];
} * table;

static _Atomic uint32_t holder;
static _Atomic bool is_holder_lost;

static size_t index_size(size_t reach)
{
	return sizeof(*table) + (1 + reach / ABI_CELL_SIZE) * sizeof(*table->entries);
}

static bool resize_index(size_t reach)
{
	struct index *larger = profd_footprint_allocate(index_size(reach));
	if (!larger)
		return false;
	/* Another thread may fork at any step, and its child reads the index. */
	struct index *old = table;
	if (old)
		memcpy(larger, old, index_size(old->entry_count * ABI_CELL_SIZE));
	larger->reach = reach;
	atomic_signal_fence(memory_order_seq_cst);
	table = larger;
	if (old)
		profd_footprint_unmap(old, index_size(old->reach));
	return true;
}

void state_start(void)
{
	resize_index(FIRST_TABLE_VIEW);
}

static struct abi_cell *cell_at(uint32_t offset)
{
	return (struct abi_cell *)(memory_view(NULL, PART_STATE).start + offset);
}

static uint32_t *bucket_of(uint64_t key)
{
	return &table->buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static bool has_type(unsigned event, unsigned field, const char *type)
{
	return strcmp(shapes[event].types[field], type) == 0;
}

static int8_t find_code_field(unsigned event)
{
	return has_type(event, 0, "code") ? 0 : has_type(event, 1, "code") ? 1 : -1;
}

static struct abi_cell *cell_begin(const struct entry *entry)
{
	struct abi_cell *cell = cell_at(entry->offset);
	atomic_fetch_or(&cell->version, 1);
	return cell;
}

static void cell_end(struct abi_cell *cell)
{
	/* Pairs with abi_copy_cell(), and as a full barrier with abi_listen(). */
	atomic_fetch_add(&cell->version, 1);
}

static void remove_entry(uint32_t *link)
{
	uint32_t number = *link;
	struct entry *entry = &table->entries[number];
	struct abi_cell *cell = cell_begin(entry);
	cell->size = 0;
	cell_end(cell);
	*link = entry->next;
	entry->event = 0;
	entry->next = table->free_cells[entry->class];
	table->free_cells[entry->class] = number;
}

static void remove_code_within(uint64_t start, uint64_t size)
{
	for (uint32_t number = 1; number <= table->entry_count; number++) {
		struct entry *entry = &table->entries[number];
		if (!entry->event || entry->code_field < 0 ||
		    entry->fields[entry->code_field] - start >= size)
			continue;
		uint32_t *link = bucket_of(entry->fields[0]);
		while (*link != number)
			link = &table->entries[*link].next;
		remove_entry(link);
	}
}

/* A method may have several pieces of code at once, but only one name. */
static bool is_ended_by(const struct entry *entry, unsigned event, const uint64_t *fields)
{
	if (entry->fields[0] != fields[0])
		return false;
	if (shapes[event].role == ROLE_FORGET)
		return has_type(entry->event, 0, shapes[event].types[0]);
	return entry->event == event && (entry->code_field != 1 || entry->fields[1] == fields[1]);
}

static void remove_ended(unsigned event, const uint64_t *fields)
{
	uint64_t chunk_size = 0;
	for (uint32_t *link = bucket_of(fields[0]); *link;) {
		struct entry *entry = &table->entries[*link];
		if (!is_ended_by(entry, event, fields)) {
			link = &entry->next;
			continue;
		}
		if (event == PROFD_ID_jit_chunk_destroyed)
			chunk_size = entry->fields[1];
		remove_entry(link);
	}
	if (chunk_size)
		remove_code_within(fields[0], chunk_size);
}

static uint32_t make_cell(unsigned class)
{
	uint32_t capacity = ABI_CELL_SIZE << class;
	if (table->used + capacity > table->reach &&
	    !(memory_reach(PART_STATE, table->used + capacity) &&
	      resize_index(memory_view(NULL, PART_STATE).size)))
		return 0;
	table->entries[++table->entry_count] =
		(struct entry){ .offset = table->used, .class = class };
	cell_at(table->used)->capacity = capacity;
	table->used += capacity;
	atomic_store(&agent.control->header.state_used, table->used);
	return table->entry_count;
}

/* Returns a cell that is changing, for a record of @size bytes; or NULL. */
static struct abi_cell *add_entry(unsigned event, const uint64_t *fields, size_t size)
{
	unsigned class = 0;
	while (class < CLASS_COUNT &&
	       (size_t)ABI_CELL_SIZE << class < sizeof(struct abi_cell) + size)
		class ++;
	uint32_t number = 0;
	if (class < CLASS_COUNT)
		number = table->free_cells[class] ? table->free_cells[class] : make_cell(class);
	if (!number) {
		atomic_fetch_add(&agent.control->header.state_dropped, 1);
		return NULL;
	}
	struct entry *entry = &table->entries[number];
	table->free_cells[class] = entry->next;
	entry->event = event;
	entry->code_field = find_code_field(event);
	for (unsigned i = 0; i < LEADING_FIELDS && i < shapes[event].field_count; i++)
		entry->fields[i] = fields[i];
	entry->next = *bucket_of(fields[0]);
	*bucket_of(fields[0]) = number;

	struct abi_cell *cell = cell_begin(entry);
	cell->size = size;
	return cell;
}

/* False in a signal handler that has interrupted the holder itself. */
static bool lock(uint32_t tid)
{
	uint64_t deadline = 0;
	for (uint32_t other = 0; !atomic_compare_exchange_strong(&holder, &other, tid); other = 0) {
		uint64_t now = clock_nanoseconds(CLOCK_MONOTONIC_COARSE);
		deadline = deadline ?: now + LONGEST_WAIT;
		is_holder_lost |= now > deadline;
		if (other == tid || is_holder_lost)
			return false;
		system_nap(1);
	}
	is_holder_lost = false;
	return true;
}

static void apply(const struct record *record, uint32_t tid)
{
	remove_ended(record->event, record->fields);
	if (shapes[record->event].role == ROLE_FORGET)
		return;
	struct abi_cell *cell = add_entry(record->event, record->fields, record->size);
	if (!cell)
		return;
	uint64_t stamp = agent_stamp();
	cell->tid = tid;
	cell->stamp = stamp;
	record_write(record, stamp, (uint64_t *)(cell + 1));
	cell_end(cell);
}

void state_apply(const struct record *record)
{
	struct signal_guard guard = profd_signal_guard_enter();
	uint32_t tid = profd_thread_id();
	if (table && lock(tid)) {
		apply(record, tid);
		atomic_store(&holder, 0);
	} else {
		atomic_fetch_add(&agent.control->header.state_dropped, 1);
	}
	profd_signal_guard_leave(guard);
}

static void inherit_cell(const struct abi_cell *old)
{
	const uint64_t *words = (const uint64_t *)(old + 1);
	unsigned event = words[0] % (1 << ABI_STAMP_SHIFT);
	if (event >= shape_count || shapes[event].role != ROLE_KEEP || has_type(event, 0, "thread"))
		return;
	struct abi_cell *cell = add_entry(event, words + 1, old->size);
	if (!cell)
		return;
	cell->tid = agent.control->header.pid;
	cell->stamp = old->stamp;
	memcpy(cell + 1, words, old->size);
	cell_end(cell);
}

/* The parent runs on, and may have forked in the middle of a change. So the index is made anew,
 * from its cells as a recording would read them. */
void state_inherit(const struct memory *parent)
{
	static _Alignas(struct abi_cell) uint8_t room[ABI_CELL_LIMIT];
	struct abi_cell *cell = (struct abi_cell *)room;
	atomic_store(&holder, 0);
	if (!table)
		return;
	uint32_t used = table->used;
	profd_footprint_unmap(table, index_size(table->reach));
	table = NULL;
	state_start();
	struct view old = memory_view(parent, PART_STATE);
	for (uint32_t offset = 0;
	     table && offset < used && abi_copy_cell(old.start, old.size, offset, cell);
	     offset += cell->capacity)
		if (cell->size)
			inherit_cell(cell);
}
