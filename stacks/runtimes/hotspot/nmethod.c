/* Reads an nmethod's header and its debug information. */
#include "stacks/runtimes/hotspot/nmethod.h"

#include "stacks/runtimes/engine/source.h"
#include "stacks/runtimes/hotspot/compressed.h"
#include "stacks/runtimes/hotspot/frames.h"

/* The compilers give up on a method long before a part is this large. */
#define LARGEST_PART (16u << 20)
#define MOST_LOOP_ENTRIES 64
#define MOST_RECORDS (1u << 16)

_Static_assert(sizeof(struct pc_record) == PC_DESC_SIZE, "it is HotSpot's PcDesc");

static uint64_t field_at(const uint8_t *bytes, size_t size)
{
	uint64_t value = 0;
	memcpy(&value, bytes, size);
	return value;
}

bool nmethod_read(const struct hotspot *jvm, struct target_memory *memory, uint64_t address,
		  struct nmethod *nmethod)
{
	const struct hotspot_layout *layout = jvm->layout;
	/* The tables may place a field so that it only starts within the header. */
	uint8_t block[HOTSPOT_LARGEST_HEADER + sizeof(uint64_t)] = { 0 };
	/* A block that is freed keeps what it held. */
	if (!target_memory_read(memory, address - layout->block_size, block,
				layout->block_size + layout->nmethod_size) ||
	    block[layout->block_is_used] != true)
		return false;
	const uint8_t *header = block + layout->block_size;
	if (field_at(header + layout->blob_header_size, 2) != layout->nmethod_size)
		return false;
	*nmethod = (struct nmethod){
		.address = address,
		.identity = hotspot_nmethod_identity(
			address, field_at(header + layout->nmethod_compile_id, 4)),
		.method = field_at(header + layout->nmethod_method, 8),
		.oop_maps = field_at(header + layout->names.blob_oop_maps, 8),
		.prologue = (int16_t)field_at(header + layout->names.blob_prologue, 2),
	};
	for (size_t i = 0; i < NMETHOD_PARTS; i++) {
		const struct nmethod_part *part = &layout->names.parts[i];
		nmethod->parts[i] = (part->base ? field_at(header + part->base, 8) : address) +
				    field_at(header + part->offset, part->offset_size) +
				    field_at(header + layout->blob_data, part->is_in_data ? 4 : 0);
	}
	/* Before Java 20, one that outlives its class has none. */
	return nmethod->method && nmethod->parts[NMETHOD_CODE] >= address + layout->nmethod_size;
}

/* A class lists the code that its methods' running loops can enter. */
static bool is_loop_entry(const struct hotspot_layout *layout, struct engine_source *source,
			  const struct engine_frame *frame)
{
	uint64_t fixed = hotspot_read(source, frame->objects[1] + layout->method_const, 8);
	uint64_t pool = hotspot_read(source, fixed + layout->const_pool, 8);
	uint64_t holder = hotspot_read(source, pool + layout->pool_cache + 8, 8);
	uint64_t entry = hotspot_read(source, holder + layout->names.class_loop_entries, 8);
	for (int left = MOST_LOOP_ENTRIES; left && entry && entry != frame->objects[0]; left--)
		entry = hotspot_read(source, entry + layout->names.next_loop_entry, 8);
	return entry == frame->objects[0];
}

bool nmethod_is_installed(const struct hotspot *jvm, const struct engine_frame *frame)
{
	struct engine_source source = { .memory = jvm->target->fresh_memory };
	uint64_t code =
		hotspot_read(&source, frame->objects[1] + jvm->layout->names.method_code, 8);
	/* The JVM installs only what is complete, so the header is read last. */
	struct nmethod nmethod;
	return (code == frame->objects[0] || is_loop_entry(jvm->layout, &source, frame)) &&
	       nmethod_read(jvm, source.memory, frame->objects[0], &nmethod) &&
	       nmethod.identity == frame->identity;
}

size_t nmethod_part_size(const struct nmethod *nmethod, enum nmethod_part_name start)
{
	uint64_t size = nmethod->parts[start + 1] - nmethod->parts[start];
	return size <= LARGEST_PART ? size : 0;
}

bool nmethod_read_records(const struct hotspot *jvm, const struct nmethod *nmethod, GArray *records)
{
	uint64_t size = nmethod->parts[NMETHOD_PCS_END] - nmethod->parts[NMETHOD_PCS];
	if (size % PC_DESC_SIZE || size / PC_DESC_SIZE > MOST_RECORDS)
		return false;
	g_array_set_size(records, size / PC_DESC_SIZE);
	if (!size)
		return true;
	struct pc_record *all = (struct pc_record *)records->data;
	/* Each end has a sentinel with no scope, and copies of the last may fill the array up. */
	const struct pc_record *last = &all[records->len - 1];
	if (!target_memory_read(jvm->target->memory, nmethod->parts[NMETHOD_PCS], all, size) ||
	    all[0].position != -1 || all[0].scope || last->scope || last->position <= 0)
		return false;
	guint count = 0;
	for (; all[count + 1].position != last->position; count++) {
		if (!all[count + 1].scope || all[count + 1].position <= all[count].position)
			return false;
		all[count] = all[count + 1];
	}
	g_array_set_size(records, count);
	return true;
}

const struct pc_record *pc_records_from(const GArray *records, int64_t position)
{
	const struct pc_record *all = (const struct pc_record *)records->data;
	guint low = 0, high = records->len;
	while (low < high) {
		guint middle = low + (high - low) / 2;
		if (all[middle].position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < records->len ? &all[low] : NULL;
}

/* Each safepoint has an oop map. */
bool nmethod_is_fully_recorded(const struct hotspot *jvm, const struct nmethod *nmethod,
			       const GArray *records)
{
	uint32_t safepoints = 0;
	return (!nmethod->oop_maps ||
		target_memory_read(jvm->target->memory,
				   nmethod->oop_maps + jvm->layout->names.oop_map_count,
				   &safepoints, sizeof(safepoints))) &&
	       records->len > safepoints;
}

bool nmethod_read_scope(const struct hotspot *jvm, const struct nmethod *nmethod, uint32_t offset,
			struct scope *scope)
{
	size_t size = nmethod_part_size(nmethod, NMETHOD_SCOPES);
	if (offset >= size)
		return false;
	uint8_t copy[3 * LONGEST_NUMBER];
	struct bytes bytes = { copy, MIN(sizeof(copy), size - offset) };
	unsigned lowest_byte = jvm->layout->names.lowest_byte;
	/* Both count from 1. Bytecode 0 is the method's entry, before its first bytecode. */
	uint32_t method, bytecode;
	if (!target_memory_read(jvm->target->memory, nmethod->parts[NMETHOD_SCOPES] + offset, copy,
				bytes.left) ||
	    !hotspot_take_number(&bytes, lowest_byte, &scope->outer) ||
	    !hotspot_take_number(&bytes, lowest_byte, &method) ||
	    !hotspot_take_number(&bytes, lowest_byte, &bytecode) || scope->outer >= offset ||
	    method - 1 >= nmethod_part_size(nmethod, NMETHOD_METADATA) / sizeof(uint64_t))
		return false;
	scope->bytecode = bytecode ? bytecode - 1 : 0;
	return target_memory_word(
		jvm->target->memory,
		nmethod->parts[NMETHOD_METADATA] + (method - 1) * sizeof(uint64_t), &scope->method);
}
