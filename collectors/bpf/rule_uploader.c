/* Writes the rule tables that shared.h describes. When they are full, they start again. */
#include "collectors/bpf/rule_uploader.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "collectors/bpf/address_rule_table.h"
#include "collectors/bpf/shared.h"
#include "stacks/runtimes/jit/process.h"
#include "stacks/target/devices.h"

#define MOST_UPLOADED_MAPPINGS 4096
#define FILLING_TIME_SLICE (4 * MILLISECOND)

struct uploaded_file {
	struct image *image;
	uint64_t first_address;
	uint32_t directory, chunk_count;
	/* How many chunks have been gone through without being asked for. */
	uint32_t filled;
	bool is_filling;
};

struct process_upload {
	struct process *process;
	struct uploaded_process uploaded;
	bool has_changed;
};

struct rule_uploader {
	struct capture *capture;
	struct process_watcher watcher;
	struct shared_words slots;
	uint32_t used;
	bool is_full;
	int uploaded_processes;
	/* Of struct uploaded_file by image, and of struct process_upload by process. */
	GHashTable *files, *uploads;
	GPtrArray *changed_uploads;
	GQueue filling_files;
};

/* 0 where there is no room. */
static uint32_t take_slots(struct rule_uploader *uploader, uint32_t count)
{
	if (count > uploader->slots.count - uploader->used) {
		uploader->is_full = true;
		return 0;
	}
	uploader->used += count;
	return uploader->used - count;
}

/* NULL where there is no readable @image, or no room. */
static struct uploaded_file *upload_file(struct rule_uploader *uploader, struct image *image)
{
	if (!image || image_facts(image)->problem)
		return NULL;
	struct uploaded_file *file = g_hash_table_lookup(uploader->files, image);
	if (file)
		return file;
	const struct image_facts *facts = image_facts(image);
	uint64_t first = facts->code_start.value & -(uint64_t)RULE_CHUNK_SIZE;
	uint64_t chunk_count = ((facts->code_end.value - first) >> RULE_CHUNK_SHIFT) + 1;
	uint32_t directory =
		chunk_count < uploader->slots.count / 2 ? take_slots(uploader, chunk_count) : 0;
	if (!directory)
		return NULL;
	memset(&uploader->slots.words[directory], 0, chunk_count * sizeof(uint64_t));

	file = g_new(struct uploaded_file, 1);
	*file = (struct uploaded_file){ .image = image,
					.first_address = first,
					.directory = directory,
					.chunk_count = chunk_count };
	g_hash_table_insert(uploader->files, image, file);
	return file;
}

static void upload_chunk(struct rule_uploader *uploader, const struct uploaded_file *file,
			 uint64_t index)
{
	if (index >= file->chunk_count || uploader->slots.words[file->directory + index])
		return;
	struct file_address address = { file->first_address + (index << RULE_CHUNK_SHIFT) };
	const struct rule_chunk *chunk = rule_table_chunk(
		rule_store_table(uploader->capture->stacks.rules, file->image), address);
	uint32_t first = chunk ? take_slots(uploader, chunk->count) : 0;
	if (!first)
		return;
	memcpy(&uploader->slots.words[first], chunk->rules, chunk->count * sizeof(struct rule));
	/* Pairs with the walk's dependent loads: who sees this entry sees the rules. */
	__atomic_store_n(&uploader->slots.words[file->directory + index],
			 (uint64_t)chunk->count << 32 | first, __ATOMIC_RELEASE);
}

static void mark_changed(struct rule_uploader *uploader, struct process_upload *upload)
{
	if (upload && !upload->has_changed) {
		upload->has_changed = true;
		g_ptr_array_add(uploader->changed_uploads, upload);
	}
}

void rule_uploader_add_process(struct rule_uploader *uploader, struct process *process,
			       uint64_t program)
{
	struct process_upload *upload = g_hash_table_lookup(uploader->uploads, process);
	if (!upload) {
		upload = g_new0(struct process_upload, 1);
		upload->process = process;
		g_hash_table_insert(uploader->uploads, process, upload);
	}
	if (upload->uploaded.program != program)
		mark_changed(uploader, upload);
	upload->uploaded.program = program;
}

void rule_uploader_update_process(struct rule_uploader *uploader, struct process *process)
{
	struct process_upload *upload = g_hash_table_lookup(uploader->uploads, process);
	if (upload && (upload->uploaded.stamp != process->space.stamp ||
		       upload->uploaded.epoch != uploader->slots.words[EPOCH_SLOT]))
		mark_changed(uploader, upload);
}

static void add_frame(void *data, struct process *process, struct mapping *mapping,
		      const struct frame *frame)
{
	struct rule_uploader *uploader = data;
	const struct uploaded_file *file =
		mapping->is_restless ? NULL : upload_file(uploader, frame->image);
	if (!file)
		return;
	upload_chunk(uploader, file, (frame->offset - file->first_address) >> RULE_CHUNK_SHIFT);
	if (!mapping->is_uploaded)
		mark_changed(uploader, g_hash_table_lookup(uploader->uploads, process));
	mapping->is_uploaded = true;
}

static void add_rule(void *data, struct process *process, const struct cursor *cursor,
		     const struct proposal *proposal)
{
	struct rule_uploader *uploader = data;
	const struct process_upload *upload = g_hash_table_lookup(uploader->uploads, process);
	struct process_address address = { cursor_address(cursor) };
	if (!upload || address_space_find(&process->space, address)->is_restless)
		return;
	struct jit_code *code = jit_process_find(process->jit, address.value);
	if (code)
		code->is_uploaded = true;
	address_rule_table_add(uploader->slots.words,
			       address_rule_salt(process->space.stamp, upload->uploaded.program),
			       cursor, proposal);
}

static struct rule earlier_rule(void *data, struct process *process, uint64_t stamp,
				uint64_t address)
{
	struct rule_uploader *uploader = data;
	const struct process_upload *upload = g_hash_table_lookup(uploader->uploads, process);
	if (!upload)
		return (struct rule){ .kind = RULE_NONE };
	return address_rule_table_find(uploader->slots.words,
				       address_rule_salt(stamp, upload->uploaded.program), address);
}

const struct walk_observer rule_uploader_observer = { add_frame, add_rule, earlier_rule };

void rule_uploader_add_files(struct rule_uploader *uploader, const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		struct uploaded_file *file =
			g_hash_table_lookup(uploader->files, stack->frames[i].image);
		if (file && !file->is_filling) {
			file->is_filling = true;
			g_queue_push_tail(&uploader->filling_files, file);
		}
	}
}

void rule_uploader_mark_switching(struct rule_uploader *uploader, uint32_t code_size)
{
	uploader->slots.words[switching_slot(code_size)] = code_size;
}

void rule_uploader_widen_search(struct rule_uploader *uploader, const struct process *process,
				uint64_t mark)
{
	/* The mark's opposite keeps a refusal, so that procfs is read once. */
	uint64_t *slot = &uploader->slots.words[memory_mark_slot(mark)];
	if (*slot == mark || *slot == ~mark)
		return;
	g_autofree char *maps = process_maps(process);
	*slot = maps && *maps && !maps_have_device(maps, 0, UINT64_MAX) ? mark : ~mark;
}

/* Takes at most half of the slots, so that what is asked for always has room. */
static void fill_files(struct rule_uploader *uploader)
{
	uint64_t deadline = clock_now() + FILLING_TIME_SLICE;
	for (struct uploaded_file *file; (file = g_queue_peek_head(&uploader->filling_files));) {
		if (uploader->used > uploader->slots.count / 2 || clock_now() > deadline)
			return;
		upload_chunk(uploader, file, file->filled++);
		if (file->filled == file->chunk_count)
			g_queue_pop_head(&uploader->filling_files);
	}
}

static bool describe_mapping(struct rule_uploader *uploader, const struct mapping *mapping,
			     uint64_t slots[UPLOADED_MAPPING_SLOTS])
{
	const struct uploaded_file *file = upload_file(uploader, mapping->image);
	if (!file)
		return false;
	/* The walk trusts that every address has its slot in the directory. */
	uint64_t start = MAX(mapping->file.start.value, file->first_address - mapping->bias);
	uint64_t end = MIN(mapping->file.end.value,
			   image_facts(file->image)->code_end.value - mapping->bias);
	slots[UPLOADED_START] = start;
	slots[UPLOADED_END] = end;
	slots[UPLOADED_BIAS] = mapping->bias - file->first_address;
	slots[UPLOADED_DIRECTORY] = file->directory;
	return start < end;
}

static void publish_upload(struct rule_uploader *uploader, struct process_upload *upload)
{
	const struct process *process = upload->process;
	upload->has_changed = false;
	if (process->has_ended)
		return;
	g_autoptr(GArray) list =
		g_array_new(FALSE, FALSE, UPLOADED_MAPPING_SLOTS * sizeof(uint64_t));
	for (guint i = 0; i < process->space.mappings->len && list->len < MOST_UPLOADED_MAPPINGS;
	     i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);
		uint64_t slots[UPLOADED_MAPPING_SLOTS];
		if (mapping->is_uploaded && mapping->is_resolved &&
		    describe_mapping(uploader, mapping, slots))
			g_array_append_vals(list, slots, 1);
	}
	uint32_t first = list->len ? take_slots(uploader, list->len * UPLOADED_MAPPING_SLOTS) : 0;
	if (!first) {
		bpf_map_delete_elem(uploader->uploaded_processes, &process->pid);
		return;
	}
	memcpy(&uploader->slots.words[first], list->data,
	       (size_t)list->len * g_array_get_element_size(list));
	upload->uploaded.stamp = process->space.stamp;
	upload->uploaded.epoch = uploader->slots.words[EPOCH_SLOT];
	upload->uploaded.mappings = first;
	upload->uploaded.mapping_count = list->len;
	/* Where the map is full, the process's stacks go on being finished here. */
	bpf_map_update_elem(uploader->uploaded_processes, &process->pid, &upload->uploaded,
			    BPF_ANY);
}

static void start_epoch(struct rule_uploader *uploader)
{
	/* Pairs with search_rule(), which looks at the epoch after it has read the slots. */
	__atomic_add_fetch(&uploader->slots.words[EPOCH_SLOT], 1, __ATOMIC_SEQ_CST);
	uploader->used = END_OF_BUCKETS;
	uploader->is_full = false;
	g_queue_clear(&uploader->filling_files);
	g_hash_table_remove_all(uploader->files);
}

void rule_uploader_publish(struct rule_uploader *uploader)
{
	if (uploader->is_full)
		start_epoch(uploader);
	for (guint i = 0; i < uploader->changed_uploads->len; i++)
		publish_upload(uploader, uploader->changed_uploads->pdata[i]);
	g_ptr_array_set_size(uploader->changed_uploads, 0);
	fill_files(uploader);
}

static void forget_process(void *data, struct process *process)
{
	struct rule_uploader *uploader = data;
	struct process_upload *upload = g_hash_table_lookup(uploader->uploads, process);
	if (!upload)
		return;
	if (upload->has_changed)
		g_ptr_array_remove_fast(uploader->changed_uploads, upload);
	if (upload->uploaded.mappings)
		bpf_map_delete_elem(uploader->uploaded_processes, &process->pid);
	g_hash_table_remove(uploader->uploads, process);
}

struct rule_uploader *rule_uploader_new(struct capture *capture, struct shared_words slots,
					int uploaded_processes)
{
	struct rule_uploader *uploader = g_new(struct rule_uploader, 1);
	*uploader = (struct rule_uploader){
		.capture = capture,
		.watcher = { .forgotten = forget_process, .data = uploader },
		.slots = slots,
		.uploaded_processes = uploaded_processes,
		.files = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.uploads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.changed_uploads = g_ptr_array_new(),
	};
	start_epoch(uploader);
	process_table_watch(capture->processes, &uploader->watcher);
	return uploader;
}

void rule_uploader_free(struct rule_uploader *uploader)
{
	process_table_unwatch(uploader->capture->processes, &uploader->watcher);
	g_queue_clear(&uploader->filling_files);
	g_ptr_array_unref(uploader->changed_uploads);
	g_hash_table_unref(uploader->uploads);
	g_hash_table_unref(uploader->files);
	g_free(uploader);
}
