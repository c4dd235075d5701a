/* Fills in a JVM's layout from its tables, its code heaps and its interpreter. */
#include "stacks/runtimes/hotspot/find_layout.h"

#include "arch/hotspot_frame.h"
#include "stacks/runtimes/hotspot/layout.h"
#include "stacks/runtimes/hotspot/tables.h"

/* The tables tell where a field is, but not what it means, so each version must have been tried. */
#define KNOWN_VERSIONS "8, 11, 17 or 20 to 25"
#define MOST_CODELETS 1024
#define LARGEST_CODE_CACHE (4ull << 30)
#define LARGEST_INTERPRETER (8 << 20)

struct search {
	struct target_memory *memory;
	const struct hotspot_tables *tables;
	struct hotspot_layout *layout;
	uint32_t version;
	/* The first thing that was amiss. Nothing that is found after it counts. */
	enum layout_search result;
};

static bool require(struct search *search, bool holds, enum layout_search otherwise)
{
	if (!holds && search->result == LAYOUT_FOUND)
		search->result = otherwise;
	return search->result == LAYOUT_FOUND;
}

static uint16_t offset_of(struct search *search, const char *names)
{
	int32_t offset = hotspot_offset(search->tables, names);
	return require(search, offset != NOT_IN_TABLES, LAYOUT_UNKNOWN) ? offset : 0;
}

static uint16_t size_of(struct search *search, const char *names)
{
	int32_t size = hotspot_size(search->tables, names);
	return require(search, size > 0, LAYOUT_UNKNOWN) ? size : 0;
}

/* A value that the JVM sets as it starts, and that is never 0 afterwards. */
static uint64_t read_set(struct search *search, uint64_t address, size_t size)
{
	uint64_t value = 0;
	require(search, target_memory_read(search->memory, address, &value, size) && value,
		LAYOUT_NOT_YET);
	return value;
}

static uint64_t read_static(struct search *search, const char *names, size_t size)
{
	uint64_t address = hotspot_static(search->tables, names);
	return require(search, address, LAYOUT_UNKNOWN) ? read_set(search, address, size) : 0;
}

static uint64_t read_field(struct search *search, uint64_t object, const char *names, size_t size)
{
	return read_set(search, object + offset_of(search, names), size);
}

static bool is_known(uint32_t version)
{
	return version == 8 || version == 11 || version == 17 || (version >= 20 && version <= 25);
}

static void find_version(struct search *search)
{
	search->version = read_static(search, "Abstract_VM_Version::_vm_major_version", 4);
	/* Until Java 9 the JVM had numbers of its own, and only one heap of code. */
	if (hotspot_static(search->tables, "CodeCache::_heap"))
		search->version = search->version == 25 ? 8 : 0;
	require(search, is_known(search->version), LAYOUT_UNKNOWN);
	search->layout->has_mirror_slot = search->version > 8;
	search->layout->only_collections_free_code = search->version >= 20;
}

static void find_methods(struct search *search)
{
	struct hotspot_layout *layout = search->layout;
	layout->method_const = offset_of(search, "Method::_constMethod");
	layout->const_pool = offset_of(search, "ConstMethod::_constants");
	layout->const_code_size = offset_of(search, "ConstMethod::_code_size");
	layout->const_size = size_of(search, "ConstMethod");
	layout->pool_cache = offset_of(search, "ConstantPool::_cache");
	layout->pool_size = size_of(search, "ConstantPool");
	layout->class_name = offset_of(search, "Klass::_name");
	layout->symbol_length = offset_of(search, "Symbol::_length");
	layout->symbol_body = offset_of(search, "Symbol::_body");
	uint16_t count = offset_of(search, "Symbol::_refcount Symbol::_hash_and_refcount");
	/* hotspot_read_method() reads neighbours at once. */
	if (require(search,
		    count <= 6 && layout->symbol_length <= 6 &&
			    offset_of(search, "ConstMethod::_name_index") ==
				    layout->const_code_size + 2 &&
			    offset_of(search, "ConstMethod::_signature_index") ==
				    layout->const_code_size + 4 &&
			    offset_of(search, "ConstantPool::_pool_holder") ==
				    layout->pool_cache + 8,
		    LAYOUT_UNKNOWN))
		layout->symbol_fixed_bits = ~((uint64_t)UINT16_MAX << count * 8);
}

static uint16_t header_offset(struct search *search, const char *names)
{
	uint16_t offset = offset_of(search, names);
	require(search, offset < search->layout->nmethod_size, LAYOUT_UNKNOWN);
	return offset;
}

static void find_blobs(struct search *search)
{
	struct hotspot_layout *layout = search->layout;
	layout->block_size = size_of(search, "HeapBlock");
	layout->block_is_used = offset_of(search, "HeapBlock::Header::_used");
	layout->nmethod_size = size_of(search, "nmethod");
	layout->has_pointers = hotspot_offset(search->tables, "CodeBlob::_code_begin") >= 0;
	layout->blob_name = header_offset(search, "CodeBlob::_name");
	layout->blob_size = header_offset(search, "CodeBlob::_size");
	layout->blob_header_size = header_offset(search, "CodeBlob::_header_size");
	layout->blob_code = header_offset(search, "CodeBlob::_code_begin CodeBlob::_code_offset");
	layout->blob_data = header_offset(search, "CodeBlob::_data_offset");
	layout->blob_frame_size = header_offset(search, "CodeBlob::_frame_size");
	layout->nmethod_method = header_offset(search, "nmethod::_method CompiledMethod::_method");
	layout->nmethod_compile_id = header_offset(search, "nmethod::_compile_id");
	layout->nmethod_original_pc = header_offset(search, "nmethod::_orig_pc_offset");
	layout->nmethod_deopt = header_offset(
		search, layout->has_pointers
				? "CompiledMethod::_deopt_handler_begin"
				: "nmethod::_deopt_handler_offset nmethod::_deoptimize_offset");
	layout->nmethod_handle_deopt = header_offset(
		search,
		layout->has_pointers
			? "CompiledMethod::_deopt_mh_handler_begin"
			: "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset");
	require(search,
		layout->block_is_used < layout->block_size &&
			layout->block_size + layout->nmethod_size <= HOTSPOT_LARGEST_HEADER,
		LAYOUT_UNKNOWN);
}

static void add_heap(struct search *search, uint64_t address, struct hotspot_heap *heap)
{
	struct hotspot_layout *layout = search->layout;
	uint64_t space = address + offset_of(search, "CodeHeap::_memory");
	heap->start = read_field(search, space, "VirtualSpace::_low_boundary", 8);
	heap->size = read_field(search, space, "VirtualSpace::_high_boundary", 8) - heap->start;
	heap->map = read_field(search, address + offset_of(search, "CodeHeap::_segmap"),
			       "VirtualSpace::_low_boundary", 8);
	uint64_t shift = read_field(search, address, "CodeHeap::_log2_segment_size", 4);
	uint64_t end = MAX(layout->code_start + layout->code_size, heap->start + heap->size);
	layout->code_start = MIN(layout->code_start ?: heap->start, heap->start);
	layout->code_size = end - layout->code_start;
	require(search,
		shift < 16 && shift == (layout->segment_shift ?: shift) &&
			heap->size <= layout->code_size && layout->code_size <= LARGEST_CODE_CACHE,
		LAYOUT_UNKNOWN);
	layout->segment_shift = shift;
}

static void find_heaps(struct search *search)
{
	uint64_t root = read_static(search, "CodeCache::_heaps CodeCache::_heap", 8);
	if (search->version == 8)
		return add_heap(search, root, search->layout->heaps);
	uint16_t length = offset_of(search, "GrowableArrayBase::_len GenericGrowableArray::_len");
	uint64_t count = read_set(search, root + length, 4);
	uint64_t list = read_field(search, root, "GrowableArray<int>::_data", 8);
	for (size_t i = 0; i < count && require(search, i < HOTSPOT_CODE_HEAPS, LAYOUT_UNKNOWN);
	     i++)
		add_heap(search, read_set(search, list + 8 * i, 8), &search->layout->heaps[i]);
}

/* Notes where the entry at @offset in the interpreter has a frame, if it builds one. */
static void add_entry(struct search *search, uint32_t offset, uint32_t size, uint32_t *count)
{
	static const char start[] = HOTSPOT_FRAME_START HOTSPOT_FRAME_START_SEQUEL;
	struct hotspot_layout *layout = search->layout;
	layout->entries_start = layout->entries_start ?: offset;
	layout->entries_size = offset + size - layout->entries_start;
	if (!require(search, layout->entries_size <= UINT16_MAX, LAYOUT_UNKNOWN))
		return;
	g_autofree uint8_t *code = g_malloc(size);
	if (!require(search,
		     target_memory_read(search->memory, layout->interpreter + offset, code, size),
		     LAYOUT_NOT_YET))
		return;
	const uint8_t *found = memmem(code, size, start, strlen(start));
	if (!found || !require(search, *count < HOTSPOT_FRAMED_ENTRIES, LAYOUT_UNKNOWN))
		return;
	uint32_t frameless = found - code + strlen(HOTSPOT_FRAME_START);
	layout->framed[*count].start = offset + frameless - layout->entries_start;
	layout->framed[(*count)++].size = size - frameless;
}

static void find_interpreter(struct search *search)
{
	struct hotspot_layout *layout = search->layout;
	uint64_t queue = read_static(search, "AbstractInterpreter::_code", 8);
	layout->interpreter = read_field(search, queue, "StubQueue::_stub_buffer", 8);
	layout->interpreter_size = read_field(search, queue, "StubQueue::_buffer_limit", 4);
	uint32_t end = read_field(search, queue, "StubQueue::_queue_end", 4), count = 0;
	/* Since Java 10, the room that is left over goes back to the code cache. */
	require(search, search->version < 10 || end == layout->interpreter_size, LAYOUT_NOT_YET);
	require(search, layout->interpreter_size <= LARGEST_INTERPRETER, LAYOUT_UNKNOWN);
	bool has_bytecodes = false;
	for (uint32_t i = 0, offset = 0; !has_bytecodes || !layout->deopt_entries_size; i++) {
		if (!require(search, offset < end, has_bytecodes ? LAYOUT_UNKNOWN : LAYOUT_NOT_YET))
			return;
		uint64_t codelet = layout->interpreter + offset;
		uint32_t size = read_field(search, codelet, "InterpreterCodelet::_size", 4);
		char text[32] = "";
		search->memory->read(
			search->memory,
			read_field(search, codelet, "InterpreterCodelet::_description", 8), text,
			sizeof(text) - 1);
		if (!require(search, i < MOST_CODELETS && size <= LARGEST_INTERPRETER,
			     LAYOUT_UNKNOWN))
			return;
		/* The bytecodes come after the entries. */
		has_bytecodes |= g_str_equal(text, "nop");
		if (g_str_equal(text, "deoptimization entry points")) {
			layout->deopt_entries_start = offset;
			layout->deopt_entries_size = size;
		}
		if (!has_bytecodes && strstr(text, "method entry point"))
			add_entry(search, offset, size, &count);
		offset += size;
	}
	require(search, count, LAYOUT_UNKNOWN);
}

static void find_collections(struct search *search)
{
	/* Shenandoah does not count those that it makes while the program runs. */
	uint64_t regions = hotspot_static(search->tables, "ShenandoahHeapRegion::RegionSizeBytes");
	uint64_t region_size = 0;
	if (regions && target_memory_word(search->memory, regions, &region_size) && region_size)
		return;
	search->layout->collections = read_static(search, "Universe::_collectedHeap", 8) +
				      offset_of(search, "CollectedHeap::_total_collections");
}

enum layout_search hotspot_find_layout(const struct engine_target *target,
				       struct engine_instance *instance, const char **problem)
{
	*problem = "it is not HotSpot of Java " KNOWN_VERSIONS
		   ", or its tables describe another layout";
	struct search search = { target->memory, .layout = (void *)instance->layout };
	g_autoptr(hotspot_tables) tables = hotspot_tables_read(target, &search.result);
	if (!tables)
		return search.result;
	search.tables = tables;
	*search.layout = (struct hotspot_layout){ 0 };
	find_version(&search);
	find_methods(&search);
	find_blobs(&search);
	/* The rest is complete once the interpreter is. */
	find_interpreter(&search);
	find_heaps(&search);
	find_collections(&search);
	search.layout->call_stub_return =
		read_static(&search, "StubRoutines::_call_stub_return_address", 8);
	instance->version = search.version;
	require(&search, hotspot_find_name_layout(tables, search.version, &search.layout->names),
		LAYOUT_UNKNOWN);
	return search.result;
}
